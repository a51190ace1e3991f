import * as syntax from '@atcute/lexicons/syntax'
import { parseCid } from '../cid.js'
import type { Json, JsonObject } from '../value/decode.js'
import { isObject } from '../value/encode.js'

/** A definition or a field of a lexicon. Which of these apply depends on its type. */
export interface Schema {
  type: string
  key?: string
  record?: Schema
  properties?: Record<string, Schema>
  required?: string[]
  nullable?: string[]
  items?: Schema
  ref?: string
  refs?: string[]
  closed?: boolean
  format?: string
  const?: Json
  enum?: Json[]
  minimum?: number
  maximum?: number
  minLength?: number
  maxLength?: number
  minGraphemes?: number
  maxGraphemes?: number
  maxSize?: number
  accept?: string[]
}

const FORMATS: Partial<Record<string, (text: string) => boolean>> = {
  'at-identifier': syntax.isActorIdentifier,
  'at-uri': syntax.isResourceUri,
  cid: (text) => parseCid(text) !== undefined,
  datetime: syntax.isDatetime,
  did: syntax.isDid,
  handle: syntax.isHandle,
  language: syntax.isLanguageCode,
  nsid: syntax.isNsid,
  'record-key': syntax.isRecordKey,
  tid: syntax.isTid,
  uri: syntax.isGenericUri,
}

/** The lexicon type that a value has. */
function typeOf(value: Json): string {
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'float'
  if (typeof value !== 'object' || value === null) return value === null ? 'null' : typeof value
  if (Array.isArray(value)) return 'array'
  return '$link' in value
    ? 'cid-link'
    : '$bytes' in value
      ? 'bytes'
      : value.$type === 'blob'
        ? 'blob'
        : 'object'
}

/** The `nsid#name` of a reference that stands in the lexicon `document`. */
function qualified(ref: string, document: string): string {
  return ref.startsWith('#') ? document + ref : ref.includes('#') ? ref : `${ref}#main`
}

let graphemes: Intl.Segmenter | undefined

/** Collects the ways in which one record breaks its schema. */
export class SchemaCheck {
  readonly problems: string[] = []
  readonly #definitions: ReadonlyMap<string, Schema>

  constructor(definitions: ReadonlyMap<string, Schema>) {
    this.#definitions = definitions
  }

  value(schema: Schema, value: Json, path: string, document: string): void {
    if (schema.type === 'ref') return this.#reference(qualified(String(schema.ref), document), value, path)
    const wanted = schema.type === 'union' || schema.type === 'unknown' ? 'object' : schema.type
    const found = typeOf(value)
    // Records from before 2023 refer to a blob as {cid, mimeType}.
    if (
      wanted === 'blob' &&
      found === 'object' &&
      Object.keys(value as JsonObject)
        .sort()
        .join() === 'cid,mimeType'
    ) {
      return
    }
    if (found !== wanted) return this.#report(path, `it must be of the type ${wanted}, not ${found}`)

    const allowed = schema.const === undefined ? schema.enum : [schema.const]
    if (allowed?.includes(value) === false) {
      this.#report(path, `it must be ${allowed.map((item) => JSON.stringify(item)).join(' or ')}`)
    }
    if (typeof value === 'number') this.#bounded(path, value, '', schema.minimum, schema.maximum)
    else if (typeof value === 'string') this.#string(schema, value, path)
    else if (Array.isArray(value)) {
      this.#bounded(path, value.length, ' items', schema.minLength, schema.maxLength)
      value.forEach(
        (item, index) => schema.items && this.value(schema.items, item, `${path}.${index}`, document),
      )
    } else if (isObject(value)) this.#container(schema, value, path, document)
  }

  #container(schema: Schema, value: JsonObject, path: string, document: string): void {
    const { type, properties = {}, required = [], nullable = [], refs = [], accept } = schema
    if (type === 'bytes') {
      this.#bounded(
        path,
        Buffer.byteLength(value.$bytes as string, 'base64'),
        ' bytes',
        schema.minLength,
        schema.maxLength,
      )
    } else if (type === 'blob') {
      const mimeType = typeof value.mimeType === 'string' ? value.mimeType : ''
      this.#bounded(path, Number(value.size), ' bytes', undefined, schema.maxSize)
      if (
        accept &&
        !accept.some(
          (pattern) =>
            pattern === mimeType || (pattern.endsWith('*') && mimeType.startsWith(pattern.split('*')[0])),
        )
      ) {
        this.#report(path, `its type must be ${accept.join(' or ')}`)
      }
    } else if (type === 'union') {
      const member = typeof value.$type === 'string' ? qualified(value.$type, '') : undefined
      if (member && refs.some((ref) => qualified(ref, document) === member)) {
        this.#reference(member, value, path)
      } else if (!member || schema.closed) {
        this.#report(path, `it needs a $type, ${schema.closed ? 'one of' : 'such as'} ${refs.join(', ')}`)
      }
    } else if (type === 'object') {
      const pathOf = (name: string): string => (path ? `${path}.${name}` : name)
      for (const name of required) {
        if (!Object.hasOwn(value, name)) this.#report(pathOf(name), 'it is required')
      }
      for (const [name, field] of Object.entries(properties)) {
        if (Object.hasOwn(value, name) && !(value[name] === null && nullable.includes(name))) {
          this.value(field, value[name], pathOf(name), document)
        }
      }
    }
  }

  #string(
    { format, minLength, maxLength, minGraphemes, maxGraphemes }: Schema,
    text: string,
    path: string,
  ): void {
    if (format && FORMATS[format]?.(text) === false) this.#report(path, `it is not a valid ${format}`)
    this.#bounded(path, Buffer.byteLength(text), ' bytes', minLength, maxLength)
    // Counting graphemes is slow, and there are never more of them than characters.
    if (minGraphemes || text.length > (maxGraphemes ?? Infinity)) {
      const count = [...(graphemes ??= new Intl.Segmenter()).segment(text.slice(0, 100_000))].length
      this.#bounded(path, count, ' graphemes', minGraphemes, maxGraphemes)
    }
  }

  #reference(name: string, value: Json, path: string): void {
    const schema = this.#definitions.get(name)
    if (!schema) return this.#report(path, `it refers to ${name}, which is not among the lexicons`)
    const token = { type: 'string', const: name.replace(/#main$/, '') }
    this.value(schema.type === 'token' ? token : (schema.record ?? schema), value, path, name.split('#')[0])
  }

  #bounded(path: string, amount: number, unit: string, least = -Infinity, most = Infinity): void {
    if (amount < least) this.#report(path, `${amount}${unit} is below the minimum of ${least}`)
    if (amount > most) this.#report(path, `${amount}${unit} is above the maximum of ${most}`)
  }

  #report(path: string, problem: string): void {
    this.problems.push(`${path || 'the record'} breaks the schema: ${problem}`)
  }
}
