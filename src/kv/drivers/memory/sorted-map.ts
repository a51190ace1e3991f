import { createRequire } from 'node:module'
import type sortedBtree from 'sorted-btree'

// Node and bundlers disagree on the default export of this CommonJS package; `require` has one meaning.
/** A B+ tree whose `clone` is free: the copies share nodes until one of them changes. */
export const SortedMap = (createRequire(import.meta.url)('sorted-btree') as typeof sortedBtree).default
export type SortedMap<Key, Value> = InstanceType<typeof SortedMap<Key, Value>>
