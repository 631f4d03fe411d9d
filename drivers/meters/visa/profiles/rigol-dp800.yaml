identity: "RIGOL.*,DP8"
channels: 3
rate: 2Hz  # its readings change only two or three times a second
select: ":INST:NSEL {channel}"
measure_volts: ":MEAS:VOLT?"
measure_amps: ":MEAS:CURR?"
get_volts: ":SOUR:VOLT?"
set_volts: ":SOUR:VOLT {volts}"
get_output: ":OUTP?"
output_on: ":OUTP ON"
output_off: ":OUTP OFF"
get_regulation: ":OUTP:MODE?"
clear_patterns: [":TIMER OFF", ":DELAY OFF"]
protection:  # it has no delay to set
  level: [{get: ":CURR:PROT?", set: ":CURR:PROT {value}"}]
  is_on: ":CURR:PROT:STAT?"
  switch_on: [":CURR:PROT:STAT ON"]
