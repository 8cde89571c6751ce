.PHONY: bench-caller

# Adaptive breakers, retries and hedges beside the peers. It takes a minute.
bench-caller:
	cd bench && go run ./caller $(ARGS)
