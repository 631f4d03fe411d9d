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
protection:
  level:
    - {get: "CURR:LIM? (@{channel})", set: "CURR:LIM {value},(@{channel})"}  # an N678xA's
    - {get: "CURR? (@{channel})", set: "CURR {value},(@{channel})"}
  level_limits_current: true
  delays: [{get: "CURR:PROT:DEL? (@{channel})", set: "CURR:PROT:DEL {value},(@{channel})"}]
  is_on: "CURR:PROT:STAT? (@{channel})"
  switch_on: ["CURR:PROT:DEL:STAR CCTR,(@{channel})", "CURR:PROT:STAT ON,(@{channel})"]
