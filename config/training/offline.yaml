# For every offline method: robustrl train offline --dataset FILE --set method=td3_bc
# The papers take a million updates.
format: 1
method: iql
steps: 100000
