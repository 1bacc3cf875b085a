import { z } from 'zod';
import { mapping } from '../../scenario/values.js';
import { parseYaml } from '../../scenario/yaml.js';
import { FINDING_IDS } from '../rules/catalogue.js';

const waiverSchema = mapping({
  finding: z.enum(FINDING_IDS),
  name: z.string().optional(),
  vhost: z.string().optional(),
  reason: z.string().trim().min(1, 'a waiver needs a reason: say why this is as it should be'),
});
export type Waiver = z.output<typeof waiverSchema>;

export function parseWaivers(text: string, file: string): Waiver[] {
  // The usual complaint quotes what it found, and a rabbitmq.conf given here by mistake is one piece of text.
  const schema = z
    .custom(
      (value) => typeof value === 'object' && !Array.isArray(value),
      'these are not waivers, which are a list under "waivers"',
    )
    .pipe(mapping({ waivers: z.array(waiverSchema) }));
  return parseYaml(text, file, { schema, needs: 'a list under "waivers"' }).waivers;
}
