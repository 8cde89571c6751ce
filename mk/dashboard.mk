.PHONY: test-browser bench-dashboard

# The dashboard in Chromium. SHOTS=/some/directory keeps a screenshot of each layout.
test-browser:
	sh scripts/ensure-chromium.sh
	cd cmd/weir/browsertest && WEIR_NO_SKIP=1 WEIR_SHOTS='$(abspath $(SHOTS))' go test -count=1 .

bench-dashboard:
	go test ./dashboard -run '^$$' -bench . -benchtime 3x -count 3
	cd cmd/weir/browsertest && go test -count=1 -v -run Thousand .
