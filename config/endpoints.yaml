# One entry for each data-parallel rank. These are the two that "epp engine --ranks 2" serves.
endpoints:
  - name: engine-rank-0
    address: 127.0.0.1
    port: 8000
  - name: engine-rank-1
    address: 127.0.0.1
    port: 8001
