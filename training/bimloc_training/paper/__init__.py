"""`bimloc paper`: the experiments of Acharya, Roy, Khoshelham and Winter (2019)."""
