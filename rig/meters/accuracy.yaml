# What meters are rated to. `identity` is looked for in the meter's model, serial and fixture.
# The other keys are those of `accuracy` in a bench file. Nothing was found for the XLC.

# Quarch publishes no accuracy, but passes a module only if it is within these limits.
- identity: '\b(QTL)?1944-|\bHD\b.*Power Module'
  source: Quarch's verification limits for the HD (quarchCalibration 1.1.31)
  voltage: {from: 40mV, to: 14.4V, error: 1mV + 1%}
  current:
    - {from: 100uA, to: 1mA, error: 2uA + 2%}
    - {from: 1mA, to: 4A, error: 2mA + 1%}

# A PAM's fixture does the measuring. Its auxiliary rails are rated better than this.
- identity: 'QTL(2347|2910|3216)-'
  source: Quarch's verification limits for PCIe fixtures (quarchCalibration 1.1.31)
  voltage: {from: 40mV, to: 14.4V, error: 2mV + 1%}
  current:
    - {from: 100uA, to: 1mA, error: 10uA + 0.5%}
    - {from: 1mA, to: 4A, error: 2mA + 1%}

- identity: 'QTL(2525|2788|3346|2673|2674|2887|2888|3069|2621)-'
  source: Quarch's verification limits for SFF, EDSFF and two-channel fixtures (quarchCalibration 1.1.31)
  voltage: {from: 40mV, to: 14.4V, error: 2mV + 1%}
  current:
    - {from: 100uA, to: 1mA, error: 25uA + 1%}
    - {from: 1mA, to: 4A, error: 2mA + 1%}

- identity: '\bDP832A?\b'
  source: Rigol's one-year readback accuracy for the DP832, at 20 to 30 °C
  voltage: 10mV + 0.05%
  current: 5mA + 0.15%
