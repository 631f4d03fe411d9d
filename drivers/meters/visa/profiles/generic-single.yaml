# A supply with one output, which needs no selecting.
channels: 1
