# Most supplies with several outputs. The keys left out take their defaults, which are plain SCPI.
select: "INST:NSEL {channel}"
