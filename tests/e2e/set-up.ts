import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEngine } from '../../src/runtime/docker/engine.js';
import { Images } from '../../src/runtime/docker/images.js';
import { stopPrivateEngine } from '../../src/runtime/docker/private-engine.js';

/** Resolves to the default version. */
async function provideImages(images) {
  for (const name of ['host', 'balancer', 'prometheus']) await images.onDebian(name);
  for (const version of ['4.2.5', '3.13.7']) await images.broker(version);
  return images.newestVersion();
}

/**
 * Provides the engine and the images once, as a first run would, so that no test's deadline includes that. The images
 * are built while the unit tests run, and await-images.ts waits for them.
 */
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
  process.env.LAB_TEST_ENGINE = engine.endpoint.host;
  const notes = mkdtempSync(join(tmpdir(), 'quorum-lab-exercised-'));
  process.env.LAB_TEST_EXERCISED = join(notes, 'exercised');
  process.env.LAB_TEST_IMAGES = join(notes, 'images.json');
  const provided = provideImages(new Images(engine, progress))
    .then(
      (version) => ({ version }),
      (error) => ({ error: error.stack }),
    )
    .then((outcome) => {
      writeFileSync(join(notes, 'partial'), JSON.stringify(outcome));
      renameSync(join(notes, 'partial'), process.env.LAB_TEST_IMAGES);
    });

  return async () => {
    await provided;
    rmSync(notes, { recursive: true });
    if (engine.isFresh) await stopPrivateEngine(progress);
  };
}
