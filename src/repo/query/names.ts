import { at, messageOf, refuse, RepobaseError } from '../../base/errors.js'
import { parseRecordPath, type RecordId, recordKey } from '../keys.js'
import { checkSameDid, type Head } from '../source.js'

export interface NamedRecord extends RecordId {
  /** The DID or handle in its URI or web address. */
  did?: string
  /** The CID that a row gave it. */
  cid?: string
  /** Where it was named, such as a line of a file, for messages. */
  place?: string
}

/** The collections that bsky.app has pages for, by the word in the address. */
const WEB_PAGES = new Map([
  ['post', 'app.bsky.feed.post'],
  ['feed', 'app.bsky.feed.generator'],
  ['lists', 'app.bsky.graph.list'],
])

/** What follows the rkey, such as `/quotes` or `?ref=share`, is about the same record, unless it is a second address. */
const WEB_ADDRESS =
  /^(?:https?:\/\/)?(?:\w+\.)?bsky\.app\/profile\/([^/\s]+)\/(\w+)\/([\w.:~-]+)(?!\S*bsky\.app\/)(?:[/?#]\S*)?$/i

export function webAddress(did: string, { collection, rkey }: RecordId): string | undefined {
  const profile = `https://bsky.app/profile/${did}`
  if (collection === 'app.bsky.actor.profile') return profile
  const [word] = [...WEB_PAGES].find(([, shown]) => shown === collection) ?? []
  return word && `${profile}/${word}/${encodeURIComponent(rkey)}`
}

/** Reads `collection/rkey`, an `at://` URI or the address of a record on bsky.app. */
export function parseRecordName(name: string): NamedRecord {
  const [, account, word = '', rkey] = WEB_ADDRESS.exec(name) ?? []
  const collection = WEB_PAGES.get(word.toLowerCase())
  return collection ? { collection, rkey, did: account.replace(/%3A/gi, ':') } : parseRecordPath(name)
}

export function lastSegment(collection: string): string {
  return collection.slice(collection.lastIndexOf('.') + 1)
}

export function keyOfNamed({ collection, rkey }: RecordId): string {
  return recordKey(collection, rkey)
}

/** A record may name its account by DID, or by the handle that the last pull saw. */
export function checkSameAccount(
  { did, handle }: Pick<Head, 'did' | 'handle'>,
  account: string | undefined,
  what: string,
): void {
  if (account === undefined || account.toLowerCase() === handle?.toLowerCase()) return
  if (!did || /^did:/i.test(account)) return checkSameDid(did, account, what)
  const ours = handle ? `${handle} (${did})` : `${did}, whose handle only a pull can tell`
  throw new RepobaseError('conflict', `${what} belongs to ${account}, but this repo is ${ours}`)
}

/** In a list, a record of another account means that it is the wrong list. */
export function checkListedAccounts(head: Head, records: readonly NamedRecord[]): void {
  for (const record of records) {
    try {
      at(record.place, () => checkSameAccount(head, record.did, keyOfNamed(record)))
    } catch (error) {
      refuse(messageOf(error))
    }
  }
}
