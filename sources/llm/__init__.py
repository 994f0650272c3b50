"""Language models: one streaming client, for remote servers and the embedded one."""
