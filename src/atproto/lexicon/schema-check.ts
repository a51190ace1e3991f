import type { Json, JsonObject } from '../value/decode.js'
import { countGraphemes, mostGraphemes } from './graphemes.js'
import { type Definitions, fullName, type Schema } from './schema.js'
import { STRING_FORMATS } from './string-formats.js'

/** Where a value stands: its path in the record, and the lexicon that its schema is from. */
interface Place {
  path: string
  nsid: string
}

/** Collects the ways in which one record breaks its schema. */
export class SchemaCheck {
  readonly problems: string[] = []
  readonly #definitions: Definitions

  constructor(definitions: Definitions) {
    this.#definitions = definitions
  }

  /** Checks a value against the definition `nsid#name`. */
  named(name: string, value: Json, path = ''): void {
    const definition = this.#definitions(name)
    if (!definition) return this.#report(path, `it refers to ${name}, which is not among the lexicons`)
    const place = { path, nsid: name.split('#')[0] }
    if (definition.type !== 'token') return this.#value(definition.record ?? definition, value, place)
    this.#value({ type: 'string', const: name.replace(/#main$/, '') }, value, place)
  }

  #value(schema: Schema, value: Json, place: Place): void {
    const { type } = schema
    const { path, nsid } = place
    if (type === 'ref') return this.named(fullName(String(schema.ref), nsid), value, path)
    if (type === 'blob' && isLegacyBlob(value)) return

    const wanted = type === 'union' || type === 'unknown' ? 'object' : type
    const found = typeOf(value)
    if (found !== wanted) return this.#report(path, `it must be of the type ${wanted}, not ${found}`)
    this.#choice(schema, value, path)

    if (type === 'integer') this.#within(path, value as number, '', schema.minimum, schema.maximum)
    else if (type === 'string') this.#string(schema, value as string, path)
    else if (type === 'bytes') this.#bytes(schema, value as JsonObject, path)
    else if (type === 'blob') this.#blob(schema, value as JsonObject, path)
    else if (type === 'array') this.#array(schema, value as Json[], place)
    else if (type === 'object') this.#object(schema, value as JsonObject, place)
    else if (type === 'union') this.#union(schema, value as JsonObject, place)
  }

  #choice(schema: Schema, value: Json, path: string): void {
    const allowed = schema.const === undefined ? schema.enum : [schema.const]
    if (!allowed || allowed.includes(value)) return
    this.#report(path, `it must be ${allowed.map((item) => JSON.stringify(item)).join(' or ')}`)
  }

  #string(schema: Schema, text: string, path: string): void {
    const { format, minLength, maxLength, minGraphemes = 0, maxGraphemes = Infinity } = schema
    const hasFormat = format === undefined ? undefined : STRING_FORMATS[format]
    if (hasFormat && !hasFormat(text)) this.#report(path, `it is not a valid ${format}`)
    this.#within(path, Buffer.byteLength(text), ' bytes', minLength, maxLength)
    // Counting graphemes is slow, so cheap bounds come first. Only an empty text has none.
    const fitsMaximum = text.length <= maxGraphemes || mostGraphemes(text) <= maxGraphemes
    if (fitsMaximum && minGraphemes <= Math.min(1, text.length)) return
    this.#within(path, countGraphemes(text), ' graphemes', minGraphemes, maxGraphemes)
  }

  #bytes({ minLength, maxLength }: Schema, { $bytes }: JsonObject, path: string): void {
    this.#within(path, Buffer.byteLength($bytes as string, 'base64'), ' bytes', minLength, maxLength)
  }

  #blob({ maxSize, accept }: Schema, blob: JsonObject, path: string): void {
    this.#within(path, Number(blob.size), ' bytes', 0, maxSize)
    const mimeType = typeof blob.mimeType === 'string' ? blob.mimeType : ''
    if (!accept || accept.some((pattern) => matchesMimeType(pattern, mimeType))) return
    this.#report(path, `its type must be ${accept.join(' or ')}`)
  }

  #array({ items, minLength, maxLength }: Schema, array: Json[], place: Place): void {
    this.#within(place.path, array.length, ' items', minLength, maxLength)
    if (items) array.forEach((item, index) => this.#value(items, item, inside(place, index)))
  }

  #object({ properties = {}, required = [], nullable = [] }: Schema, object: JsonObject, place: Place): void {
    for (const name of required) {
      if (!Object.hasOwn(object, name)) this.#report(inside(place, name).path, 'it is required')
    }
    for (const [name, field] of Object.entries(properties)) {
      if (!Object.hasOwn(object, name)) continue
      if (object[name] === null && nullable.includes(name)) continue
      this.#value(field, object[name], inside(place, name))
    }
  }

  /** An open union takes a `$type` that it does not list, unchecked. */
  #union({ refs = [], closed }: Schema, object: JsonObject, { path, nsid }: Place): void {
    const member = typeof object.$type === 'string' ? fullName(object.$type, '') : undefined
    if (member && refs.some((ref) => fullName(ref, nsid) === member)) return this.named(member, object, path)
    if (member && !closed) return
    this.#report(path, `it needs a $type, ${closed ? 'one of' : 'such as'} ${refs.join(', ')}`)
  }

  #within(path: string, amount: number, unit: string, least = -Infinity, most = Infinity): void {
    if (amount < least) this.#report(path, `${amount}${unit} is below the minimum of ${least}`)
    if (amount > most) this.#report(path, `${amount}${unit} is above the maximum of ${most}`)
  }

  #report(path: string, problem: string): void {
    this.problems.push(`${path || 'the record'} breaks the schema: ${problem}`)
  }
}

function inside({ path, nsid }: Place, step: string | number): Place {
  return { path: path ? `${path}.${step}` : String(step), nsid }
}

/** The lexicon type that a value has. */
function typeOf(value: Json): string {
  if (value === null) return 'null'
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'float'
  if (typeof value !== 'object') return typeof value
  if (Array.isArray(value)) return 'array'
  if ('$link' in value) return 'cid-link'
  if ('$bytes' in value) return 'bytes'
  return value.$type === 'blob' ? 'blob' : 'object'
}

/** Records from before 2023 refer to a blob as {cid, mimeType}. */
function isLegacyBlob(value: Json): boolean {
  if (typeOf(value) !== 'object') return false
  const fields = Object.keys(value as JsonObject)
  return fields.sort().join() === 'cid,mimeType'
}

function matchesMimeType(pattern: string, mimeType: string): boolean {
  return pattern.endsWith('*') ? mimeType.startsWith(pattern.split('*')[0]) : pattern === mimeType
}
