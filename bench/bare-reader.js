// Reads a history and parses each line, the plain way, and does nothing with it.
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';

createInterface({ input: createReadStream(process.argv[2]) }).on('line', (line) => JSON.parse(line));
