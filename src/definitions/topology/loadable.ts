import { CORE_TYPES, type Exchange } from '../../rabbitmq/routing.js';
import { name } from '../../scenario/values.js';

export function isLoadable(exchange: Exchange): boolean {
  return (
    CORE_TYPES.includes(exchange.type) &&
    name.safeParse(exchange.name).success &&
    !exchange.name.startsWith('amq.rabbitmq.')
  );
}
