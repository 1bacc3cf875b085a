import type { ClientDriver } from '../driver.js';
import { MqttSession } from './session.js';

export default {
  open: (endpoint, options) => MqttSession.open(endpoint, options),
  arrivals: {
    all: 'rabbit_mqtt:local_connection_pids()',
    each: `Info = rabbit_mqtt_reader:info(Pid, [client_id, messages_unconfirmed, connection_state]),
      {proplists:get_value(client_id, Info), proplists:get_value(messages_unconfirmed, Info),
        proplists:get_value(connection_state, Info) =:= blocked}`,
  },
} satisfies ClientDriver;
