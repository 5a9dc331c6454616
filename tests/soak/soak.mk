SOAK_GRANTS ?= 1000000
SOAK_KILLS ?= 50000
SOAK_ROUNDS ?= 30
SOAK_WAITERS ?= 1000
SOAK := cargo test --profile soak --locked --test soak -- --nocapture --exact

# `make test` runs both at a small size. The disturbances mostly wait, so they run beside the kills.
.PHONY: soak model-check
soak: $(VENV)/ready $(RELEASED_GPUDIBS)
	SOAK_GRANTS=$(SOAK_GRANTS) SOAK_KILLS=$(SOAK_KILLS) SOAK_ROUNDS=$(SOAK_ROUNDS) \
		$(SOAK) --test-threads=2 soak overnight::queue_survives_disturbances
	SOAK_WAITERS=$(SOAK_WAITERS) $(SOAK) overnight::idle_queue_is_idle

model-check:
	cargo test --profile soak --locked --lib -- --nocapture --ignored protocol_holds_at_a_large_bound
