// Writes the built-in lexicons to dist/lexicons.json, from atcute's packages. Those hold validators, which
// take longer to load than a whole `put`; as plain definitions by `nsid#name` they take a millisecond.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'

const PACKAGES = ['@atcute/atproto', '@atcute/bluesky']

export default async function writeLexicons() {
  const definitions = {}
  for (const [nsid, file] of PACKAGES.flatMap(modulesOf)) {
    const source = readFileSync(file, 'utf8')
    for (const [exported, validator] of Object.entries(await import(pathToFileURL(file)))) {
      // The rest are XRPC methods, which no record can hold.
      if (validator.kind !== 'schema') continue
      const definition = definitionOf(validator)
      restoreMinimums(definition.record ?? definition, source)
      definitions[`${nsid}#${exported.replace(/Schema$/, '')}`] = definition
    }
  }
  mkdirSync('dist', { recursive: true })
  writeFileSync('dist/lexicons.json', JSON.stringify(definitions))
}

/** A package has a module for each lexicon, at the path of its NSID. */
function modulesOf(name) {
  const folder = join(dirname(createRequire(import.meta.url).resolve(name)), 'lexicons/types')
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.js'))
  return files.sort().map((file) => [file.replace(/\.js$/, '').replace(/[\\/]/g, '.'), join(folder, file)])
}

/** A minimum of 0, as on the ends of a facet, is only in the comment above a field's validator. */
function restoreMinimums({ properties = {} }, source) {
  for (const [, name] of source.matchAll(/@minimum 0\s[^]*?\*\/\s*(\w+):/g)) {
    if (properties[name]?.type === 'integer') properties[name].minimum ??= 0
  }
}

function definitionOf(validator) {
  if (validator.type === 'literal') return { type: 'token' }
  if (validator.type === 'object') return objectOf(validator)
  if (validator.type !== 'record') return fieldOf(validator)
  const { expected, format } = validator.key
  const key = expected ? `literal:${expected}` : ['tid', 'nsid'].includes(format) ? format : 'any'
  return { type: 'record', key, record: objectOf(validator.object) }
}

function objectOf({ shape }) {
  const object = { type: 'object', properties: {} }
  for (let [name, field] of Object.entries(shape)) {
    if (name === '$type') continue
    if (field.type === 'optional') field = field.wrapped
    else (object.required ??= []).push(name)
    if (field.type === 'nullable') {
      field = field.wrapped
      object.nullable = [...(object.nullable ?? []), name]
    }
    object.properties[name] = fieldOf(field)
  }
  return object
}

/** The name of an object's definition is what its `$type` must be. */
function nameOf(validator) {
  const { $type } = (validator.object ?? validator).shape
  return ($type.wrapped ?? $type).expected
}

const TYPES = {
  array: ({ item }) => ({ type: 'array', items: fieldOf(item) }),
  blob: () => ({ type: 'blob' }),
  boolean: () => ({ type: 'boolean' }),
  bytes: () => ({ type: 'bytes' }),
  cid_link: () => ({ type: 'cid-link' }),
  integer: () => ({ type: 'integer' }),
  literal: ({ expected }) => ({ type: typeOf(expected), const: expected }),
  literal_enum: ({ expected }) => ({ type: typeOf(expected[0]), enum: expected }),
  object: (validator) => ({ type: 'ref', ref: nameOf(validator) }),
  record: (validator) => ({ type: 'ref', ref: nameOf(validator) }),
  string: ({ format }) => ({ type: 'string', format: format ?? undefined }),
  unknown: () => ({ type: 'unknown' }),
  variant: ({ members, closed }) => ({ type: 'union', refs: members.map(nameOf), closed }),
}

const CONSTRAINTS = {
  array_length: ({ minLength, maxLength }) => ({ minLength, maxLength }),
  blob_accept: ({ accept }) => ({ accept }),
  blob_size: ({ maxSize }) => ({ maxSize }),
  bytes_size: ({ minSize, maxSize }) => ({ minLength: minSize, maxLength: maxSize }),
  integer_range: ({ min, max }) => ({ minimum: min, maximum: max }),
  string_graphemes: ({ minGraphemes, maxGraphemes }) => ({ minGraphemes, maxGraphemes }),
  string_length: ({ minLength, maxLength }) => ({ minLength, maxLength }),
}

/** A kind of validator that is in neither table fails the build, so no rule is dropped unseen. */
function fieldOf(validator) {
  const limits = (validator.constraints ?? [])
    .flatMap((constraint) => Object.entries(CONSTRAINTS[constraint.type](constraint)))
    .filter(([, limit]) => Math.abs(limit) !== Infinity)
  return { ...TYPES[validator.type](validator), ...Object.fromEntries(limits) }
}

function typeOf(constant) {
  return typeof constant === 'number' ? 'integer' : typeof constant
}
