import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEngine } from '../../src/runtime/docker/engine.js';
import { Images } from '../../src/runtime/docker/images.js';
import { stopPrivateEngine } from '../../src/runtime/docker/private-engine.js';

/** Leaves a file for await-images.ts, which is never seen half written. */
async function announce(file, work) {
  const outcome = await work().catch((error) => ({ error: error.stack }));
  writeFileSync(`${file}.partial`, JSON.stringify(outcome ?? {}));
  renameSync(`${file}.partial`, file);
}

async function provideImages(images, folder) {
  await announce(join(folder, 'first'), async () => {
    await images.onDebian('host');
    return { version: await images.newestVersion() };
  });
  await announce(join(folder, 'rest'), async () => {
    for (const name of ['balancer', 'prometheus']) await images.onDebian(name);
    for (const version of ['4.2.5', '3.13.7']) await images.broker(version);
  });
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
  process.env.LAB_TEST_IMAGES = notes;
  const provided = provideImages(new Images(engine, progress), notes);

  return async () => {
    await provided;
    rmSync(notes, { recursive: true });
    if (engine.isFresh) await stopPrivateEngine(progress);
  };
}
