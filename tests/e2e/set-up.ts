import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEngine } from '../../src/runtime/docker/engine.js';
import { Images } from '../../src/runtime/docker/images.js';
import { stopPrivateEngine } from '../../src/runtime/docker/private-engine.js';

/** Provides the engine and the images once, as a first run would, so that no test's deadline includes that. */
export default async function setUp() {
  const progress = {
    signal: new AbortController().signal,
    note: (text) => console.error(text),
    mayInstall: async (what) => {
      console.error(`Installing ${what}`);
      return true;
    },
  };
  const engine = await openEngine(progress);
  const images = new Images(engine, progress);
  for (const name of ['host', 'balancer', 'prometheus']) await images.onDebian(name);
  for (const version of ['4.2.5', '3.13.7']) await images.broker(version);
  process.env.LAB_TEST_DEFAULT = await images.newestVersion();
  process.env.LAB_TEST_ENGINE = engine.endpoint.host;
  const notes = mkdtempSync(join(tmpdir(), 'quorum-lab-exercised-'));
  process.env.LAB_TEST_EXERCISED = join(notes, 'exercised');

  return async () => {
    rmSync(notes, { recursive: true });
    if (engine.isFresh) await stopPrivateEngine(progress);
  };
}
