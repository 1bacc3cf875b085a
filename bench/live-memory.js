// Loaded before a program that runs with --expose-gc, this prints what it still holds, every few seconds.
setInterval(() => {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.error(`holding ${heapUsed + external}`);
}, 3000).unref();
