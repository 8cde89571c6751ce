// A server whose one thread computes for a few milliseconds on each request.
// It prints its address and ends with its input.
const crypto = require("node:crypto");
const http = require("node:http");

const ITERATIONS = 12000;

const server = http.createServer((request, response) => {
  response.end(crypto.pbkdf2Sync("password", "salt", ITERATIONS, 32, "sha256").toString("hex"));
});
server.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
