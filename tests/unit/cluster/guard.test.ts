// Only guard.pl is loaded here. It holds no ioctl, so not even a broken guard could shut anything down.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { afterAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { findProgram } from '../../../src/runtime/set-up.js';

const guard = readFileSync(packagePath('cluster', 'helper', 'guard.pl'), 'utf8');
const OWN = '/disks/quorum-lab-0123abcd-n1.img';
const sysfs = mkdtempSync(join(tmpdir(), 'sysfs-'));
afterAll(() => rmSync(sysfs, { recursive: true }));

for (const [device, backing] of Object.entries({
  '7:3': OWN,
  '7:300': OWN,
  '7:4': '/var/lib/snapd/snaps/core.snap',
  '7:5': OWN.replace('n1', 'n2'),
  '7:6': OWN.replace('0123abcd', 'ffffffff'),
  '8:3': OWN,
})) {
  mkdirSync(join(sysfs, 'dev/block', device, 'loop'), { recursive: true });
  writeFileSync(join(sysfs, 'dev/block', device, 'loop/backing_file'), `${backing}\n`);
}

const ask = (call, ...args) =>
  execaSync('perl', ['-e', `${guard} print scalar(${call}) // 'allowed';`, ...args]).stdout;
const deviceOf = (major, minor) => String((major << 8) | (minor & 0xff) | ((minor & ~0xff) << 12));

describe.runIf(findProgram('perl'))('the power cut', () => {
  test.each([
    ["the lab's own loop device", 7, 3, OWN, /^allowed$/],
    ['its own with a high number', 7, 300, OWN, /^allowed$/],
    ['a real disk', 8, 3, OWN, /8:3 is not a loop device/],
    ['an overlay', 0, 45, OWN, /not a loop device/],
    ["someone else's loop device", 7, 4, OWN, /backed by .*core.snap/],
    ["another node's", 7, 5, OWN, /backed by/],
    ["another cluster's", 7, 6, OWN, /backed by/],
    ['a loop device that is not attached', 7, 9, OWN, /no backing file/],
    ['a foreign image that is asked for by name', 7, 4, '/var/lib/snapd/snaps/core.snap', /not one of the lab's/],
  ])('decides on %s', (_, major, minor, image, answer) => {
    expect(ask('refusal_of_device(@ARGV)', deviceOf(major, minor), image, sysfs)).toMatch(answer);
  });

  test('is refused for an ordinary open folder', () => {
    expect(ask("do { open(my $h, '<', $ARGV[0]) or die; refusal($h, $ARGV[1]) }", sysfs, OWN)).toMatch(/loop device/);
  });

  test('is never issued by the guard, and only after it by the script', () => {
    expect(guard).not.toMatch(/ioctl|syscall/);
    expect(readFileSync(packagePath('cluster', 'helper', 'shutdown.pl'), 'utf8')).toMatch(
      /refusal\(\$handle, \$image\);\ndie .* if \$refusal;\nioctl\(\$handle,/,
    );
  });
});
