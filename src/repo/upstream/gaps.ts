// What a salvage could not read of the upstream. Each gap is a row, so gaps cost only those who read them.

import type { Gap } from '../../atproto/fault.js'
import { compareKeys } from '../../base/key-order.js'
import { byKey, inPages } from '../../base/pages.js'
import type { Write } from '../../kv/types.js'
import { isLive, type RepoEntry, withoutScratch } from '../entry.js'
import { OWN_PREFIX, rowKeyFor } from '../keys.js'
import { asSource, type Head, type SourceOrRepo } from '../source.js'
import { jsonWrite, type StoredRepo } from '../state.js'

const PREFIX = `${OWN_PREFIX}gaps/`

function rowKeyOf(gap: Gap): string {
  return rowKeyFor(PREFIX, 'key' in gap ? gap.key : `${gap.after} ${gap.before} ${gap.cid}`)
}

function startOf(gap: Gap): string {
  return 'key' in gap ? gap.key : `${gap.after ?? ''}\x01`
}

function gapIn({ value }: Write): Gap {
  return JSON.parse(value.toString()) as Gap
}

/** In key order. */
export async function readGaps({ kv, head }: StoredRepo): Promise<Gap[]> {
  if (head.gaps || !head.salvaged) return head.gaps ?? []
  const gaps: Gap[] = []
  for await (const page of kv.pages({ prefix: PREFIX })) gaps.push(...page.map(gapIn))
  return gaps.sort((a, b) => compareKeys(startOf(a), startOf(b)))
}

/** Those of some keys whose record was lost. */
export async function lostAmong({ kv, head }: StoredRepo, keys: readonly string[]): Promise<Set<string>> {
  const rows = head.salvaged ? await kv.multiGet(keys.map((key) => rowKeyFor(PREFIX, key))) : []
  const gaps = head.gaps ?? rows.map(gapIn)
  return new Set(gaps.flatMap((gap) => ('key' in gap ? gap.key : [])))
}

/** The pages of writes and removals after which the rows are these gaps. */
export async function* gapRows(
  { kv }: StoredRepo,
  gaps: readonly Gap[],
): AsyncGenerator<Map<string, Write | undefined>> {
  const rows = byKey(gaps.map((gap) => jsonWrite(rowKeyOf(gap), JSON.stringify(gap))))
  for await (const page of kv.pages({ prefix: PREFIX })) {
    yield new Map(page.filter(({ key }) => !rows.has(key)).map(({ key }) => [key, undefined]))
  }
  for (const page of inPages([...rows.values()])) yield byKey(page)
}

/** A lost record's gap is closed by a record at its key, or by a delete that is not older than the loss. */
export function closesGap(entry: RepoEntry | undefined, { rev }: Head): boolean {
  const lasting = withoutScratch(entry)
  if (!lasting) return false
  const { base, seen } = lasting.facts
  return isLive(lasting) || base !== null || (seen ?? '') >= (rev ?? '')
}

/** The gaps of a salvaged snapshot that are still open. */
export function openGaps(from: SourceOrRepo): Promise<Gap[]> {
  return asSource(from, async (source) => {
    const gaps = (await source.gaps?.()) ?? []
    const closed = new Set<string>()
    for (const keys of inPages(gaps.flatMap((gap) => ('key' in gap ? gap.key : [])))) {
      for (const entry of await source.get(keys)) if (closesGap(entry, source.head)) closed.add(entry.key)
    }
    return gaps.filter((gap) => !('key' in gap && closed.has(gap.key)))
  })
}
