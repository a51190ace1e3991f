import { refuse } from '../../base/errors.js'
import type { RepoEntry } from '../entry.js'
import { collectionPrefix, splitKey } from '../keys.js'
import type { Head, Source } from '../source.js'
import { checkListedAccounts, keyOfNamed, lastSegment, type NamedRecord } from './names.js'

/** A keep list only protects, so it is read generously: in any letter case, and with short collection names. */
function spellingsOf(key: string): string[] {
  const { collection, rkey } = splitKey(key.toLowerCase())!
  return [`${collection}/${rkey}`, `${lastSegment(collection)}/${rkey}`]
}

function spelling(record: NamedRecord): string {
  return keyOfNamed(record).toLowerCase()
}

/** Whether a keep list means `collection` by `written`. */
export function isSpelt(collection: string, written: string): boolean {
  return [collection, lastSegment(collection)].some((form) => form.toLowerCase() === written.toLowerCase())
}

/** Tells whether the list names an entry. */
export function compileKeepList(records: readonly NamedRecord[]): (entry: RepoEntry) => boolean {
  if (records.length === 0) refuse('the list of exceptions names no record')
  const named = new Set(records.map(spelling))
  return ({ key }) => spellingsOf(key).some((form) => named.has(form))
}

/** Any handle will do, since the list may be older than the account's present one. */
export function checkKeepListAccount(head: Head, records: readonly NamedRecord[]): void {
  const withDids = records.filter(({ did = '' }) => /^did:/i.test(did))
  checkListedAccounts(
    { ...head, did: head.did?.toLowerCase() ?? null },
    withDids.map((record) => ({ ...record, did: record.did!.toLowerCase() })),
  )
}

/** The records of a keep list that name no record or tombstone of `collection` in any of the sources. */
export async function unmatched(
  sources: readonly Source[],
  collection: string,
  records: readonly NamedRecord[],
): Promise<NamedRecord[]> {
  const wanted = new Set(records.map(spelling))
  for (const source of sources) {
    for await (const page of source.pages({ prefix: collectionPrefix(collection) })) {
      for (const { key } of page) for (const form of spellingsOf(key)) wanted.delete(form)
      if (wanted.size === 0) return []
    }
  }
  return records.filter((record) => wanted.has(spelling(record)))
}
