import { describe, expect, test } from 'vitest';
import { alertsTable } from '../../../src/report/alerts.js';
import { History } from './history.js';

const N1 = { instance: 'n1:15692' };

function watched(rule = {}, flaws = {}) {
  const history = new History({
    alerts: { groups: [{ name: 'g', rules: [{ alert: 'Down', expr: 'up == 0', ...rule }] }] },
  });
  history.add({ type: 'alertRule', rule: 0, missing: [], error: null, ...flaws });
  history.alert = (state, labels = N1) => history.add({ type: 'alert', rule: 0, labels, state });
  return history;
}

/** Five seconds without a confirm. */
function outage(history, node, during = () => {}) {
  history.publisher ??= history.publish({ via: 'n3' });
  history.ids = [...(history.ids ?? []), ...history.publisher.confirmed()];
  history.kill(node);
  const id = history.publisher.send();
  during(history.wait(2000));
  history.wait(3000).fault('start', node);
  history.ids.push(history.publisher.answer(id));
  return history;
}

const finished = (history) => history.add({ type: 'alertsWatched' }).finish({ orders: history.ids });
const told = (result) => alertsTable(result).notes.join('\n');

describe('each fault', () => {
  test('has the alert that fired, and how soon', () => {
    const result = finished(outage(watched(), 'n1', (h) => h.alert('firing')));
    expect(result.alerts.faults).toMatchObject([
      { seen: 'yes', outageMs: 5000, alerts: [{ name: 'Down', afterMs: 2000 }] },
    ]);
    expect(told(result)).not.toContain('UNSEEN');
  });

  test('is unseen if the alert fired before it, or long after', () => {
    const history = outage(watched().alert('firing').wait(1000), 'n1');
    const result = finished(history.wait(60_000).alert('firing', { instance: 'n2:15692' }));
    expect(result.alerts).toMatchObject({ faults: [{ seen: 'no', alerts: [] }], withoutFault: ['Down'] });
    expect(told(result)).toMatch(/^UNSEEN: no alert fired for 5,000 ms without confirms after n1 was killed/);
  });

  test('lasts until the node that was started again serves', () => {
    const history = outage(watched(), 'n1').wait(60_000).add({ type: 'ready', node: 'n1' });
    const { alerts } = finished(history.wait(1000).alert('firing'));
    expect(alerts).toMatchObject({ faults: [{ seen: 'yes', lastedMs: 65_000 }], withoutFault: [] });
  });

  test('says that a "for" was longer than it', () => {
    const result = finished(outage(watched({ for: '10m' }), 'n1', (h) => h.alert('pending')).alert('inactive'));
    expect(result.alerts.faults[0].seen).toBe('pending');
    expect(told(result)).toMatch(/UNSEEN.*its "for" of 10m is longer than the fault, which lasted 5,000 ms/s);
  });

  test('gets no credit and no blame for a rule on series that the lab does not have', () => {
    const result = finished(outage(watched({}, { missing: ['kube_pod_info'] }), 'n1', (h) => h.alert('firing')));
    expect(result.alerts).toMatchObject({
      faults: [{ alerts: [] }],
      unjudged: [{ missing: ['kube_pod_info'] }],
      spans: [],
    });
    expect(told(result)).toMatch(
      /^No rule could be judged.*Down was not judged: the lab has no series for kube_pod_info/s,
    );
  });

  test.each([
    [N1, ['yes', 'no']],
    [{ instance: 'n2:15692' }, ['no', 'yes']],
    [{}, ['shared', 'shared']],
  ])('of two that overlap is told apart by the labels %j', (labels, seen) => {
    const result = finished(outage(outage(watched(), 'n1'), 'n2', (h) => h.alert('firing', labels)));
    expect(result.alerts.faults.map((fault) => fault.seen)).toEqual(seen);
  });

  test('is not reported at all if the watch broke off', () => {
    const history = outage(watched(), 'n1');
    expect(history.finish({ orders: history.ids })).not.toHaveProperty('alerts');
  });
});

describe('expect: alert', () => {
  const look = (history, ms) => history.wait(ms).read({ kind: 'alerts' });
  const judged = (history, during) =>
    history.kill('n1').expect({ alert: 'Down', within: '10s' }, () => during(history)).verdict;

  test.each([
    ['fires in time', 'pass', (h) => look(h.wait(9000).alert('firing'), 0)],
    ['fires too late', 'fail', (h) => look(h.wait(12_000).alert('firing'), 0)],
    ['is heard of late by a lab that stood still', 'inconclusive', (h) => look(h.lag(12_000).alert('firing'), 0)],
    ['stays pending', 'fail', (h) => look(h.alert('pending'), 12_000)],
    ['is silent', 'fail', (h) => look(h, 12_000)],
    ['is silent for as long as the lab looked', 'inconclusive', (h) => look(h, 5000).wait(20_000)],
    ['cannot be asked about', 'inconclusive', (h) => h.wait(12_000).read({ kind: 'unanswered', reason: 'gone' })],
  ])('an alert that %s: %s', (_, verdict, during) => {
    expect(judged(watched(), during)).toBe(verdict);
  });

  test('an alert that was active before the fault does not pass', () => {
    expect(judged(watched().alert('firing'), (h) => look(h, 12_000))).toBe('inconclusive');
    expect(judged(watched().alert('pending'), (h) => look(h.alert('firing'), 12_000))).toBe('inconclusive');
  });

  test.each([
    ['had fired with no fault', (h) => h.alert('firing').wait(3000).alert('inactive').wait(3000), N1, 'inconclusive'],
    ['may be that of an earlier fault', (h) => h.kill('n2'), {}, 'inconclusive'],
    ['may be that of a command just before', (h) => h.ctl(['stop_app']), {}, 'inconclusive'],
    ['is firing for an earlier fault, and names this one too', (h) => h.kill('n2').alert('firing', {}), N1, 'pass'],
  ])('an alert that %s: %#', (_, before, labels, verdict) => {
    expect(judged(before(watched()), (h) => look(h.wait(1000).alert('firing', labels), 12_000))).toBe(verdict);
  });

  test('a late alert does not fail the step if one in time may have been for this fault', () => {
    const history = watched().kill('n2').wait(1000).fault('start', 'n2').wait(1000);
    const during = (h) => look(h.wait(1000).alert('firing', {}).wait(24_000).alert('firing', N1), 0);
    expect(judged(history, during)).toBe('inconclusive');
  });

  test('a rule that Prometheus could not always evaluate does not pass', () => {
    expect(judged(watched({}, { error: 'many-to-many' }), (h) => look(h.alert('firing'), 12_000))).toBe('inconclusive');
  });

  test('a rule that cannot be judged neither passes nor fails', () => {
    expect(judged(watched({}, { missing: ['x'] }), (h) => look(h.alert('firing'), 12_000))).toBe('inconclusive');
    expect(judged(watched({}, { error: 'many-to-many matching' }), (h) => look(h, 12_000))).toBe('inconclusive');
  });
});

describe('a rule that looks back', () => {
  const HOURLY = { expr: 'avg_over_time(up[1h]) < 0.5' };
  const withData = (ms, rule) => watched(rule).add({ type: 'prometheus', version: '2.42' }).wait(ms);
  const judged = (history, state) =>
    history.kill('n1').expect({ alert: 'Down', within: '10s' }, () => {
      if (state) history.wait(1000).alert(state);
      history.wait(12_000).read({ kind: 'alerts' });
    });

  test.each([
    [3_599_000, 'firing', 'inconclusive'],
    [3_599_000, undefined, 'inconclusive'],
    [3_600_000, 'firing', 'pass'],
    [3_600_000, undefined, 'fail'],
  ])('an hour, with %i ms of data and the state %s: %s', (ms, state, verdict) => {
    expect(judged(withData(ms, HOURLY), state).verdict).toBe(verdict);
  });

  test('further than the data is named, and sees no outage', () => {
    const result = finished(outage(withData(20_000, HOURLY), 'n1', (h) => h.alert('firing')));
    expect(result.alerts).toMatchObject({ faults: [{ alerts: [] }], unjudged: [{ name: 'Down' }] });
    expect(told(result)).toMatch(/Down was not judged: it looks back .* had only 20/);
  });

  test('is not blamed for what it did before it had its data', () => {
    const history = withData(1000, HOURLY).alert('firing').wait(1000).alert('inactive').wait(3_600_000);
    expect(judged(history, 'firing').verdict).toBe('pass');
  });

  test('through its "for" does not fail if it was pending from the start', () => {
    const check = judged(withData(1000, { for: '1h' }).alert('pending').wait(10_000));
    expect(check).toMatchObject({ verdict: 'inconclusive', detail: expect.stringContaining('pending already') });
  });
});
