import type { LogReading } from '../history/log-work.js';
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';

/** From Ra's counters, as they are from 3.13 to 4.3. The first write-ahead log is made at boot. */
export function logWork(node: Node, signal?: AbortSignal): Promise<LogReading> {
  const expression = `true = rabbit:is_running(), All = ra_counters:overview(),
    Members = [Counters || {Name, _} <- ra_directory:list_registered(quorum_queues), #{} = Counters <- [maps:get({Name, node()}, All, none)]],
    Sum = fun(Keys) -> lists:sum([maps:get(Key, Counters, 0) || Counters <- Members, Key <- Keys]) end,
    Compactions = case lists:any(fun(Counters) -> is_map_key(minor_compactions, Counters) end, Members) of
      true -> #{compactions => Sum([minor_compactions, major_compactions]), majorCompactions => Sum([major_compactions])};
      false -> #{} end,
    #{ra_log_wal := #{wal_files := Files}, ra_log_segment_writer := #{segments := Segments}} = All,
    #{data_dir := Folder} = ra_system:fetch(quorum_queues),
    #{life => erlang:phash2({erlang:system_info(creation), whereis(rabbit_sup)}),
      work => Compactions#{rollOvers => max(0, Files - 1), segments => Segments,
        snapshots => Sum([snapshots_written, checkpoints_promoted]), installs => Sum([snapshot_installed])},
      segmentFiles => length(filelib:wildcard("*/*.segment", Folder))}`;
  return evaluate(node, expression, signal);
}
