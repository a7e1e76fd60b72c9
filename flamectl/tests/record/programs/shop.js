// Keeps one function hot, for the given number of seconds.
function checksum(rounds) {
  let sum = 0;
  for (let round = 0; round < rounds; round++) sum = (sum * 31 + round) % 1000003;
  return sum;
}

require("node:fs").writeFileSync("ready", "");
while (process.cpuUsage().user < 1e6 * Number(process.argv[2])) checksum(2e6);
