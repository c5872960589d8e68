// Spends 0.4 s of CPU time, nearly all of it in hotLeaf.
function hotLeaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}
function hotCaller() {
  let total = 0;
  while (process.cpuUsage().user < 400000) total += hotLeaf(1000000);
  return total;
}
hotCaller();
