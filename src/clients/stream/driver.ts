import type { ClientDriver } from '../driver.js';
import { StreamSession } from './session.js';

export default {
  open: (endpoint, options) => StreamSession.open(endpoint, options),
  arrivals: {
    all: 'lists:append([rabbit_stream:list(VHost) || VHost <- rabbit_vhost:list_names()])',
    each: `[{client_properties, Properties}] = rabbit_stream_reader:info(Pid, [client_properties]),
      {_, _, Name} = lists:keyfind(<<"connection_name">>, 1, Properties),
      [Counts] = rabbit_stream_reader:publishers_info(Pid, [messages_published, messages_confirmed, messages_errored]),
      [Published, Confirmed, Errored] = [proplists:get_value(Key, Counts) || Key <- [messages_published, messages_confirmed, messages_errored]],
      {Name, Published - Confirmed - Errored, false}`,
  },
} satisfies ClientDriver;
