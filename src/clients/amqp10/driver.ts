import type { ClientDriver } from '../driver.js';
import { Amqp10Session } from './session.js';

export default {
  open: (endpoint, options) => Amqp10Session.open(endpoint, options),
  arrivals: {
    all: 'rabbit_amqp_session:list_local()',
    each: `{ok, Info} = rabbit_amqp_session:info(Pid), [Link] = proplists:get_value(incoming_links, Info),
      {proplists:get_value(link_name, Link), proplists:get_value(unconfirmed_messages, Link), proplists:get_value(credit, Link) =:= 0}`,
  },
} satisfies ClientDriver;
