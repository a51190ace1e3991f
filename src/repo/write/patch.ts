import { toJson } from '../../atproto/value/decode.js'
import { type Fields, isObject } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import type { LiveEntry } from '../entry.js'

export function checkPatch(patch: unknown): Fields {
  if (isObject(patch)) return patch
  throw new RepobaseError('invalid_input', 'a patch must be an object, like {"text":"new","draft":null}')
}

/** A record as a value that encodes back to the same bytes, so that editing one field alters no other. */
export function editableRecord({ key, bytes }: LiveEntry): Fields {
  const json = toJson(bytes)
  if (typeof json === 'string') return JSON.parse(json) as Fields
  throw new RepobaseError(
    'invalid_record',
    `${key} cannot be edited as JSON, because ${json.reason}; replace it with put`,
  )
}

/** JSON merge patch (RFC 7396): objects merge, null removes a field, and anything else replaces it. */
export function mergePatch(target: unknown, patch: unknown, depth = 0): unknown {
  // A link and bytes are objects only in JSON. Past the depth limit, the encoder will refuse the result.
  const mergeable = (value: unknown): value is Fields =>
    isObject(value) && !('$link' in value || '$bytes' in value)
  if (!mergeable(patch) || depth > LIMITS.nesting) return patch
  const fields = new Map(mergeable(target) ? Object.entries(target) : [])
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name)
    else if (value !== undefined) fields.set(name, mergePatch(fields.get(name), value, depth + 1))
  }
  return Object.fromEntries(fields)
}
