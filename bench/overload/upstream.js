// A server whose one thread computes for a few milliseconds on each request.
// It prints its address and ends with its input.
const http = require("node:http");

const ITERATIONS = 2_000_000;

// Each step waits for the last, so its speed hardly depends on what else the host runs.
function compute() {
  let x = 1;
  for (let i = 0; i < ITERATIONS; i++) {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
  }
  return x;
}

const server = http.createServer((request, response) => response.end(String(compute())));
server.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
