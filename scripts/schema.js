// Writes scenario.schema.json from the schema that the lab itself reads scenarios with.
import { writeFileSync } from 'node:fs';

await import('./set-up.js');
const { jsonSchema } = await import('../dist/scenario/json-schema.js');
writeFileSync(new URL('../scenario.schema.json', import.meta.url), `${JSON.stringify(jsonSchema(), null, 2)}\n`);
