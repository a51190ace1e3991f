import type { Json } from '../../atproto/value/decode.js'
import { FieldPath } from '../../atproto/value/fields.js'
import { isoTime } from '../../base/time.js'
import { cidOfEntry, type LiveEntry } from '../entry.js'
import { type RecordId, splitKey } from '../keys.js'
import type { Source } from '../source.js'
import { recordTime } from './dates.js'
import { parsePath } from './filter.js'

/** The collections that bsky.app has a page for, each with the word in its address. */
export const WEB_PAGES: Partial<Record<string, string>> = {
  'app.bsky.feed.post': 'post',
  'app.bsky.feed.generator': 'feed',
  'app.bsky.graph.list': 'lists',
}

type Picker = (entry: LiveEntry, source: Pick<Source, 'head' | 'now'>) => Json | undefined

/** What is known about a record without being in it. */
const DERIVED: Partial<Record<string, Picker>> = {
  '@uri': ({ key }, { head }) => head.did && `at://${head.did}/${key}`,
  '@url': ({ key }, { head }) => head.did && webAddress(head.did, splitKey(key)!),
  '@cid': cidOfEntry,
  '@created': (entry, { now = Date.now() }) => {
    const time = recordTime(entry, now)
    return time === undefined ? undefined : isoTime(time)
  },
}

function webAddress(did: string, { collection, rkey }: RecordId): string | undefined {
  const profile = `https://bsky.app/profile/${did}`
  if (collection === 'app.bsky.actor.profile') return profile
  const page = WEB_PAGES[collection]
  return page && `${profile}/${page}/${encodeURIComponent(rkey)}`
}

/**
 * Gives the function that takes these fields from a record of `source`, with null for each that it
 * lacks. A field is a path, or `@uri`, `@url`, `@cid` or `@created`.
 */
export function fieldPicker(
  source: Pick<Source, 'head' | 'now'>,
  fields: readonly string[],
): (entry: LiveEntry) => Json[] {
  const pickers = fields.map((field): Picker => {
    const path = new FieldPath(parsePath(field))
    return (field.startsWith('@') && DERIVED[field]) || (({ bytes }) => path.pick(bytes))
  })
  return (entry) => pickers.map((pick) => pick(entry, source) ?? null)
}
