identity: ",NGM20"
channels: 2
stream: fastlog
select: "INST OUT{channel}"
clear_patterns: ["ARB:STAT 0"]
protection:
  level: [{get: "CURR?", set: "CURR {value}"}]
  level_limits_current: true
  delays:
    - {get: "FUSE:DEL:INIT?", set: "FUSE:DEL:INIT {value}"}
    - {get: "FUSE:DEL?", set: "FUSE:DEL {value}"}
  is_on: "FUSE?"
  switch_on: ["FUSE 1"]
