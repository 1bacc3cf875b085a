// Brings the events of an older history into the current format, so that the checks know only that.
import { effectiveLimits } from '../rabbitmq/limits.js';
import { Labels } from '../scenario/labels.js';
import { type Scenario, scenarioSchema } from '../scenario/schema.js';
import { stepsOf } from '../scenario/steps.js';
import { type Event, type EventOf, FORMAT } from './events.js';

type Take = (event: Event) => void;

/** Passes a history on to `take`. What an old format did not record is marked as unknown, or taken from its scenario. */
export function upgrading(take: Take): Take {
  let next = take;
  return (event) => {
    if (event.type === 'start' && event.format <= 2) next = fromFormat2(next);
    if (event.type === 'start' && event.format === 1) next = fromFormat1(event, next);
    next(event);
  };
}

function fromFormat2(take: Take): Take {
  return (event) => {
    if (event.type === 'start') take({ ...event, format: FORMAT, isUnexamined: true });
    else take(event.type === 'wire' && event.kind === 'published' ? { ...event, hidesKeys: true } : event);
  };
}

function fromFormat1(start: EventOf<'start'>, take: Take): Take {
  const scenario = scenarioSchema.parse(start.scenario) as Scenario;
  const labels = new Labels(scenario);
  return (event) => {
    if (event.type === 'start') {
      take(event);
      for (const setting of settingsOf(labels, event.t)) take(setting);
    } else if (event.type === 'consumer') take({ ...event, hidesDeaths: true });
    else if (event.type === 'reading') take({ ...event, reading: withBindingArguments(event, scenario) });
    else take(event);
  };
}

/** Format 1 has neither the delivery limit, which is taken to be that of RabbitMQ 4, nor where dead letters go. */
function settingsOf(labels: Labels, t: number): Event[] {
  return labels.queues.flatMap(({ label: queue, type, arguments: args = {}, deadLetter }) => {
    const { deliveryLimit } = effectiveLimits(type, args, {}, '4');
    const events: Event[] =
      deliveryLimit === undefined ? [] : [{ t, type: 'limits', queue, limits: { deliveryLimit } }];
    if (deadLetter !== undefined)
      events.push({ t, type: 'deadLettering', queue, exchange: '', routingKey: labels.queue(deadLetter).name });
    return events;
  });
}

/** Format 1 has bindings without their arguments, so it cannot answer a step that asks for some. */
function withBindingArguments(
  { reading, step }: EventOf<'reading'>,
  scenario: Scenario,
): EventOf<'reading'>['reading'] {
  if (reading.kind !== 'topology') return reading;
  const written = stepsOf(scenario)[step - 1];
  const expected = written?.verb === 'expect' ? written.args : undefined;
  const things =
    expected && ('exists' in expected ? expected.exists : 'absent' in expected ? expected.absent : undefined);
  if (things?.bindings?.some((binding) => Object.keys(binding.arguments ?? {}).length > 0))
    return { kind: 'unanswered', reason: "this old history lacks the bindings' arguments" };
  return { ...reading, bindings: reading.bindings.map((binding) => ({ ...binding, arguments: {} })) };
}
