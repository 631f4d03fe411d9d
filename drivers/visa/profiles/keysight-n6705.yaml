identity: ",N6705"
channels: 4
stream: elog
measure_volts: "MEAS:VOLT? (@{channel})"
measure_amps: "MEAS:CURR? (@{channel})"
get_volts: "VOLT? (@{channel})"
set_volts: "VOLT {volts},(@{channel})"
get_output: "OUTP? (@{channel})"
output_on: "OUTP ON,(@{channel})"
output_off: "OUTP OFF,(@{channel})"
clear_patterns: ["ABOR:TRAN (@{channel})", "VOLT:MODE FIX,(@{channel})"]
