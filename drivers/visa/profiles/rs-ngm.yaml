identity: ",NGM20"
channels: 2
stream: fastlog
select: "INST OUT{channel}"
clear_patterns: ["ARB:STAT 0"]
