// The truth about service over time. Where the manual leaves room, as for a retry that straddles a fault, there is a
// strict reading and a lenient one, and a verdict is wrong only if it contradicts both.

/** The longest that an answer takes from a broker that is serving. */
const ROUND_TRIP_MS = 100;

const triesOf = ({ messages }) => messages.flatMap(({ tries }) => tries);
const confirmedBy = (deadline) => (attempt) => attempt.answer === 'confirmed' && attempt.answeredAt <= deadline;
const publishersTo = (run, queue) =>
  run.publishers.filter(({ destination, args }) => args.confirms && destination.queues.includes(queue));

/** A message that it first sent after `since` was confirmed by the deadline. */
export function isServed({ messages }, since, deadline) {
  return messages.some(({ tries }) => tries[0]?.sentAt > since && tries.some(confirmedBy(deadline)));
}

/** The manual does not count the boot after `start`, nor after `restart` for a publisher that has no other node. */
function bootAfter({ clock: { events } }, { since, running }, via) {
  const { fault, nodes } = events.find(({ type, t }) => type === 'effect' && t === since) ?? {};
  const usable = via === 'any' ? running : [via];
  if (fault !== 'start' && !(fault === 'restart' && usable.every((node) => nodes.includes(node)))) return 0;
  const readyAt = (name) => events.find(({ type, node, t }) => type === 'ready' && node === name && t > since).t;
  return Math.max(since, ...nodes.map(readyAt)) - since;
}

function available(run, expectation) {
  const { queue, since, deadline, asked } = expectation;
  const each = asked.map((publisher) => serviceOf(run, expectation, publisher));
  // One that began after the deadline cannot pass, and fails if it then asked for as long in vain.
  const askedInVain = (publisher) => {
    const began = Math.min(...triesOf(publisher).map(({ sentAt }) => sentAt));
    return began > since && began < Infinity && !isServed(publisher, since, began + deadline - since - ROUND_TRIP_MS);
  };
  return {
    mayPass: each.length > 0 && each.every(({ wasServed }) => wasServed),
    mayFail: each.some(({ wasLetDown }) => wasLetDown) || publishersTo(run, queue).some(askedInVain),
  };
}

function serviceOf(run, expectation, asker) {
  const { queue, since } = expectation;
  const deadline = expectation.deadline + bootAfter(run, expectation, asker.via);
  // The broker also confirms a publish that it routed elsewhere or nowhere, and that is no service of this queue.
  const taken = ({ messages }) => ({ messages: messages.filter(({ copies }) => copies[queue]) });
  const shovelled = run.broker.stays.filter(
    (stay) => stay.queue === queue && stay.came === 'shovelled' && stay.arrivedAt <= deadline,
  );
  const arrived = ({ messages }) => ({
    messages: messages.filter((it) => it.copies[queue] || shovelled.some(({ copy }) => copy.message === it)),
  });
  const served = publishersTo(run, queue)
    .map(arrived)
    .flatMap(triesOf)
    .filter((attempt) => attempt.sentAt > since && confirmedBy(deadline)(attempt));
  const isInTime = (at) => at > since && at < deadline;
  // The queue was willing in time, and still was when the publisher next asked.
  const cameLate = (publisher) =>
    publisher.misses.some(({ at, willing }) => {
      if (!willing.includes(queue) || at <= since || at >= deadline - ROUND_TRIP_MS) return false;
      const next = triesOf(publisher).find(({ sentAt }) => sentAt > at);
      return !next || confirmedBy(next.sentAt + ROUND_TRIP_MS)(next);
    });
  const wasLetDown = (publisher) =>
    !isServed(taken(publisher), since, deadline) &&
    !cameLate(publisher) &&
    (publisher.misses.some(({ at }) => isInTime(at)) || triesOf(publisher).some(({ sentAt }) => isInTime(sentAt)));
  return {
    wasServed: served.some(({ node }) => asker.via === 'any' || asker.via === node),
    wasLetDown: wasLetDown(asker),
  };
}

function unavailable(run, { queue, since, deadline }) {
  const delivered = new Set(
    run.broker.stays
      .filter((stay) => stay.queue === queue && stay.replies.some(({ at }) => at > since && at <= deadline))
      .map(({ copy }) => copy.message),
  );
  const served = run.publishers
    .flatMap(({ messages }) => messages)
    .filter((it) => delivered.has(it) || (it.to.includes(queue) && it.tries.some(confirmedBy(deadline))));
  return {
    mayPass: !served.some(({ to, tries }) => to.includes(queue) && tries[0].sentAt > since),
    mayFail: served.some(({ tries }) => tries.some(({ sentAt }) => sentAt > since)),
  };
}

/** Which verdicts of an `expect` step would be true. */
export function truthOfExpectation(run, expectation) {
  return (expectation.kind === 'available' ? available : unavailable)(run, expectation);
}

/** The longest stretch that the spans cover without a break and without a confirm. */
function longestGap(spans, confirms) {
  const merged = [];
  for (const [from, to] of spans.toSorted(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  const gaps = merged.flatMap(([from, to]) => {
    const marks = [from, ...confirms.filter((at) => at > from && at < to), to];
    return marks.slice(1).map((at, index) => at - marks[index]);
  });
  return Math.max(0, ...gaps);
}

/** The bounds of a queue's longest stall, or undefined if nobody asked it for a confirm. */
export function longestStall(run, queue) {
  const publishers = publishersTo(run, queue);
  if (publishers.length === 0) return undefined;
  const confirmed = publishers.flatMap(triesOf).filter(confirmedBy(Infinity));
  const confirms = confirmed.map(({ answeredAt }) => answeredAt).sort((a, b) => a - b);
  const surely = publishers.flatMap((publisher) => {
    const times = [...triesOf(publisher).map(({ sentAt }) => sentAt), ...publisher.misses.map(({ at }) => at)];
    return times.length > 0 ? [[Math.min(...times), Math.max(...times)]] : [];
  });
  const perhaps = publishers.map((publisher) => [
    publisher.startedAt,
    Math.max(publisher.stoppedAt, ...triesOf(publisher).map(({ answeredAt = run.closedAt }) => answeredAt)),
  ]);
  const waits = confirmed.map(({ sentAt, answeredAt }) => [sentAt, answeredAt]);
  return { least: longestGap([...surely, ...waits], confirms), most: longestGap(perhaps, confirms) };
}
