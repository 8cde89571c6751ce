.PHONY: bench-adapters bench-routes

# What the adapters cost, and gRPC goodput. ONLY=regexp picks from http, grpc, scrape and goodput.
bench-adapters:
	cd bench && go run ./adapters -only '$(ONLY)'

# The middleware among 10 and 1,000 path rules, and a reload of 1,000 and 10,000 suffix patterns.
bench-routes:
	go test . ./weirhttp -run '^$$' -bench 'Reload|Middleware' -cpu 1 -count 5 -benchtime 200ms
