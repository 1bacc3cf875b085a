import { getEventListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import {
  AbortError,
  DeadlineError,
  hold,
  settleAll,
  waitFor,
  waitWhileMoving,
  withDeadline,
} from '../../../src/base/wait.js';

const hang = () => new Promise(() => {});
const soon = { what: 'leader', ms: 30, every: 1 };
const patient = { ...soon, ms: 60_000 };
const { signal } = new AbortController();

describe('waitFor', () => {
  test('asks again after undefined, false or an error, and takes 0 for an answer', async () => {
    const probe = vi
      .fn()
      .mockReturnValueOnce(undefined)
      .mockResolvedValueOnce(false)
      .mockRejectedValueOnce(new Error('x'))
      .mockReturnValue(0);
    expect(await waitFor(probe, patient)).toBe(0);
  });

  test('a probe that hangs does not outlast the deadline', async () => {
    await expect(waitFor(hang, soon)).rejects.toThrow(new DeadlineError('no leader after 30 ms'));
  });

  test('the last error is quoted', async () => {
    let last = '';
    const probe = () => {
      last = `refusal ${performance.now()}`;
      throw new Error(last);
    };
    const error = await waitFor(probe, soon).catch((each) => each);
    expect(error).toBeInstanceOf(DeadlineError);
    expect(error.message).toContain(last);
  });

  test('an error is not quoted once the probe has answered again', async () => {
    const probe = vi.fn(() => false).mockRejectedValueOnce(new Error('refused'));
    const deadline = { ...soon, ms: 300 };
    await expect(waitFor(probe, deadline)).rejects.toThrow(new DeadlineError('no leader after 300 ms'));
  });

  test('nothing is asked after the deadline', async () => {
    const probe = vi.fn();
    await waitFor(probe, soon).catch(() => {});
    probe.mockClear();
    await delay(20);
    expect(probe).not.toHaveBeenCalled();
  });

  test('a hopeless probe ends the wait', async () => {
    await expect(waitFor(() => Promise.reject(new AbortError('it exited')), patient)).rejects.toThrow('it exited');
  });
});

describe.each([
  ['withDeadline', (stop) => withDeadline(hang(), { ...patient, signal: stop })],
  ['waitFor', (stop) => waitFor(hang, { ...patient, signal: stop })],
  ['waitWhileMoving', (stop) => waitWhileMoving(hang, { progress: () => 0, quietMs: 60_000, signal: stop })],
  ['hold', (stop) => hold(60_000, stop)],
])('%s', (_, wait) => {
  test('ends with the reason of an interrupt, before it or during it', async () => {
    const reason = new Error('interrupted');
    await expect(wait(AbortSignal.abort(reason))).rejects.toBe(reason);
    const controller = new AbortController();
    const waiting = wait(controller.signal);
    controller.abort(reason);
    await expect(waiting).rejects.toBe(reason);
  });
});

test("withDeadline passes on the work's own result or error, and leaves no listener behind", async () => {
  expect(await withDeadline(Promise.resolve(1), { ...patient, signal })).toBe(1);
  await expect(withDeadline(Promise.reject(new Error('own')), { ...patient, signal })).rejects.toThrow('own');
  await delay(0);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('waitWhileMoving waits through progress, and gives up on silence', async () => {
  let calls = 0;
  expect(await waitWhileMoving(() => ++calls > 5, { progress: () => calls, quietMs: 60_000, every: 1, signal })).toBe(
    true,
  );
  expect(await waitWhileMoving(() => false, { progress: () => 0, quietMs: 20, every: 1, signal })).toBe(false);
});

test('hold never ends early', async () => {
  const before = performance.now();
  await hold(5.5, signal);
  expect(performance.now() - before).toBeGreaterThanOrEqual(5.5);
});

test('together rejects only when nothing is still running', async () => {
  const finished = vi.fn();
  await expect(settleAll([Promise.reject(new Error('first')), delay(10).then(finished)])).rejects.toThrow('first');
  expect(finished).toHaveBeenCalled();
});
