import { expect, test, vi } from 'vitest';
import { Cluster } from '../../../src/cluster/cluster.js';
import { emptyCluster } from '../../../src/cluster/empty.js';
import { DayRecord } from '../../../src/run/day-record.js';
import { Lease } from '../../../src/run/lease.js';
import { objectionToEmptying } from '../../../src/run/leftovers.js';

vi.mock('../../../src/cluster/empty.js');
vi.mock('../../../src/cluster/placement.js');
vi.mock('../../../src/cluster/ready.js', () => ({ awaitReady: async () => [{}] }));
vi.mock('../../../src/run/day-record.js');
vi.mock('../../../src/run/leftovers.js');
vi.mock('../../../src/run/locks.js');
vi.mock('../../../src/run/standing.js', () => ({ injectorFor: () => ({ undoAll: async () => false }) }));

test('what comes between the lease and its first run is not deleted unasked', async () => {
  const { signal } = new AbortController();
  vi.spyOn(Cluster, 'attach').mockResolvedValue({ id: 'c', nodes: [], plan: { isForLending: true, settings: {} } });
  vi.mocked(DayRecord.prototype.read).mockReturnValue([]);
  const lease = await Lease.of({}, 'c', signal);
  vi.mocked(objectionToEmptying).mockResolvedValue('c has 1 queue');
  await expect(lease.acquire({}, {}, signal)).rejects.toThrow('give --yes');
  expect(emptyCluster).not.toHaveBeenCalled();
});
