import { z } from 'zod';

export const queueType = z.enum(['quorum', 'classic', 'stream']);
export type QueueType = z.output<typeof queueType>;
