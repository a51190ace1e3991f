import type { Json } from '../../atproto/value/decode.js'
import { FieldPath } from '../../atproto/value/fields.js'
import { RepobaseError } from '../../base/errors.js'
import { isoTime } from '../../base/time.js'
import { quoted } from '../../base/wording.js'
import { cidOfEntry, type LiveEntry } from '../entry.js'
import { splitKey } from '../keys.js'
import type { Source } from '../source.js'
import { recordTime } from './dates.js'
import { hasPath } from './misses.js'
import { webAddress } from './names.js'
import { parsePath } from './where.js'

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

/** Records may have fields such as `@type`, so an unknown name is a slip only if none of them has it. */
export async function checkFields(
  source: Source,
  collection: string | undefined,
  fields: readonly string[],
): Promise<void> {
  for (const field of fields) {
    if (!field.startsWith('@') || DERIVED[field] || (await hasPath(source, collection, field))) continue
    const derived = Object.keys(DERIVED).join(', ')
    throw new RepobaseError('usage', `no record has the field ${quoted(field)}, and it is none of ${derived}`)
  }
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
