// Loaded before a program, this prints the most memory that it ever held, in kB.
process.on('exit', () => console.error(process.resourceUsage().maxRSS));
