// Scratch takes its key's place in the KV, and vanishes with its TTL. So a tombstone that scratch covers
// also has a row of its own, from which it is read once the scratch has lapsed.

import { compareKeys } from '../base/key-order.js'
import { byKey } from '../base/pages.js'
import type { Entry, KvStore, Write } from '../kv/types.js'
import { factsIn, fromKv, metadataOf, type RepoEntry, withoutScratch } from './entry.js'
import { OWN_PREFIX, rowKeyFor } from './keys.js'

const PREFIX = `${OWN_PREFIX}covered/`

export function coveredKey(key: string): string {
  return rowKeyFor(PREFIX, key)
}

/** The row for the tombstone under this scratch. */
export function coveredRow(scratch: RepoEntry): Write {
  return {
    key: coveredKey(scratch.key),
    value: Buffer.from(scratch.key),
    contentType: 'repobase/covered',
    metadata: metadataOf(withoutScratch(scratch)!.facts),
    expiresAt: null,
  }
}

function tombstoneIn({ value, metadata, version, updatedAt }: Entry): RepoEntry {
  return { key: value.toString(), bytes: null, facts: factsIn(metadata), expiresAt: null, version, updatedAt }
}

/** One key's entry, outside a transaction. */
export async function getEntry(kv: Pick<KvStore, 'get'>, key: string): Promise<RepoEntry | undefined> {
  const stored = await kv.get(key)
  if (stored) return fromKv(stored)
  const row = await kv.get(coveredKey(key))
  return row && tombstoneIn(row)
}

export interface Covered {
  /** The keys that have such a row. */
  keys: Set<string>
  /** The tombstones whose scratch has lapsed, in key order. */
  uncovered: Map<string, RepoEntry>
}

export async function readCovered(kv: Pick<KvStore, 'pages' | 'multiGet'>): Promise<Covered> {
  const keys = new Set<string>()
  const uncovered: RepoEntry[] = []
  for await (const rows of kv.pages({ prefix: PREFIX })) {
    const tombstones = rows.map(tombstoneIn)
    const occupied = byKey(await kv.multiGet(tombstones.map(({ key }) => key)))
    for (const { key } of tombstones) keys.add(key)
    uncovered.push(...tombstones.filter(({ key }) => !occupied.has(key)))
  }
  return { keys, uncovered: byKey(uncovered.sort((a, b) => compareKeys(a.key, b.key))) }
}
