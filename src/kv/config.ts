import { dirname, resolve } from 'node:path'
import { isMap, isScalar, isSeq, LineCounter, type Node, parseDocument } from 'yaml'
import { at, RepobaseError } from '../base/errors.js'
import { parseDuration, SECOND } from '../base/time.js'
import { scopedName } from './checks.js'
import type { AccessPolicy } from './drivers/memory/heat.js'
import { isPostgresUrl, MEMORY } from './open.js'
import type { OpenOptions } from './options.js'

export interface BackendConfig {
  name: string
  driver: 'memory' | 'sqlite' | 'postgres'
  /** For `openKv`. Throws if it is in an environment variable that is not set. */
  location: () => string
  options: OpenOptions & { access: Map<string, AccessPolicy> }
}

export interface Config {
  backends: BackendConfig[]
  namespaces: Map<string, { backend: BackendConfig; shared: boolean }>
  /** Settings that have no effect. */
  notes: string[]
}

const OPTIONS = {
  memory: ['sweeper_interval'],
  sqlite: ['path', 'sweeper_interval'],
  postgres: ['dsn_env', 'max_conns', 'sweeper_interval'],
}

/** Reads backends and namespaces. Relative paths count from the folder of `file`. */
export function parseConfig(text: string, file: string, env: NodeJS.ProcessEnv = process.env): Config {
  const lines = new LineCounter()
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), { lineCounter: lines, prettyErrors: false })
  const placeOf = (offset: number): string => `${file}, line ${lines.linePos(offset).line}`
  const error = document.errors.at(0)
  if (error) throw new RepobaseError('invalid_input', `${placeOf(error.pos[0])}: ${error.message}`)

  const root = new Setting(document.contents, '', placeOf, 0).fields(['backends', 'namespaces'])
  const config: Config = { backends: [], namespaces: new Map(), notes: [] }
  for (const item of root('backends').list()) {
    const backend = readBackend(item, file, env)
    if (config.backends.some(({ name }) => name.toLowerCase() === backend.name.toLowerCase())) {
      item.refuse(`repeats the name ${backend.name}`)
    }
    config.backends.push(backend)
  }
  for (const item of root('namespaces').list()) addNamespace(config, item)
  return config
}

function readBackend(item: Setting, file: string, env: NodeJS.ProcessEnv): BackendConfig {
  const field = item.fields(['name', 'driver', 'options'])
  const driver = field('driver').choice(['memory', 'sqlite', 'postgres'])
  const option = field('options').fields(OPTIONS[driver])
  const path = driver === 'sqlite' && resolve(dirname(file), option('path').text())
  const variable = driver === 'postgres' && option('dsn_env').text()
  // A URL put here by mistake has a password in it, and must not be repeated in a message.
  if (variable && !/^\w+$/.test(variable)) {
    option('dsn_env').refuse('must be the name of an environment variable')
  }
  const url = (name: string): string =>
    isPostgresUrl(env[name] ?? '')
      ? env[name]!
      : option('dsn_env').refuse(`names ${name}, which does not hold a postgres:// URL`)
  return {
    name: field('name').text(),
    driver,
    location: () => (variable ? url(variable) : path || MEMORY),
    options: {
      sweepInterval: option('sweeper_interval').duration(),
      maxConnections: option('max_conns').count(1),
      access: new Map(),
    },
  }
}

function addNamespace(config: Config, item: Setting): void {
  const field = item.fields(['block', 'name', 'backend', 'shared', 'access'])
  if (field('block').present) field('block').choice(['kv'])
  const name = at(field('name').place, () => scopedName(field('name').text()))
  if (config.namespaces.has(name)) field('name').refuse(`repeats the namespace ${name}`)
  const backendName = field('backend').choice(config.backends.map((backend) => backend.name))
  const backend = config.backends.find((backend) => backend.name === backendName)!
  config.namespaces.set(name, { backend, shared: field('shared').flag() })

  const access = field('access').fields(['track', 'slide_ttl_seconds', 'capacity', 'heat_half_life_seconds'])
  // Reads are tracked whenever there is a capacity, the only thing that uses the counts.
  access('track').flag()
  const policy = {
    slideTtl: (access('slide_ttl_seconds').count(0) ?? 0) * SECOND,
    capacity: access('capacity').count(0),
    halfLife: (access('heat_half_life_seconds').count(0) ?? 0) * SECOND || undefined,
  }
  if (backend.driver === 'memory') backend.options.access.set(name, policy)
  else if (field('access').present) {
    config.notes.push(`${field('access').place}: the ${backend.driver} driver ignores access`)
  }
}

/** A value in the file, which knows its key and its line. */
class Setting {
  readonly place: string
  readonly #node: Node | undefined
  readonly #key: string
  readonly #offset: number
  readonly #placeOf: (offset: number) => string

  constructor(node: unknown, key: string, placeOf: (offset: number) => string, offset: number) {
    const isNull = node === null || (isScalar(node) && node.value === null)
    this.#node = isNull ? undefined : (node as Node | undefined)
    this.#key = key
    this.#offset = offset
    this.#placeOf = placeOf
    this.place = placeOf(offset)
  }

  get present(): boolean {
    return this.#node !== undefined
  }

  refuse(problem: string): never {
    throw new RepobaseError('invalid_input', `${this.place}: ${this.#key || 'the file'} ${problem}`)
  }

  /** A mapping that has no keys but `known`. An absent one is empty. */
  fields(known: readonly string[]): (name: string) => Setting {
    const child = (name: string, node?: unknown, offset = this.#offset): Setting =>
      new Setting(node, this.#key ? `${this.#key}.${name}` : name, this.#placeOf, offset)
    if (this.present && !isMap(this.#node)) this.refuse(`must be a mapping of ${known.join(', ')}`)
    const found = new Map<string, Setting>()
    for (const { key, value } of isMap(this.#node) ? this.#node.items : []) {
      const name = String(key)
      found.set(name, child(name, value, (key as Node | null)?.range?.[0]))
      if (!known.includes(name)) {
        found.get(name)!.refuse(`is an unknown key; the keys here are ${known.join(', ')}`)
      }
    }
    return (name) => found.get(name) ?? child(name)
  }

  list(): Setting[] {
    if (!isSeq(this.#node)) this.refuse(this.present ? 'must be a list' : 'is missing')
    return this.#node.items.map(
      (item, index) => new Setting(item, `${this.#key}[${index}]`, this.#placeOf, (item as Node).range![0]),
    )
  }

  get #value(): unknown {
    return isScalar(this.#node) ? this.#node.value : this.#node
  }

  text(): string {
    const text = isScalar(this.#node) ? this.#node.source : undefined
    return text || this.refuse(this.present ? 'must be text' : 'is missing')
  }

  choice<Choice extends string>(choices: readonly Choice[]): Choice {
    return (
      choices.find((choice) => choice.toLowerCase() === this.text().toLowerCase()) ??
      this.refuse(`is ${this.text()}, but must be one of: ${choices.join(', ')}`)
    )
  }

  flag(): boolean {
    const value = this.#value ?? false
    return typeof value === 'boolean' ? value : this.refuse('must be true or false')
  }

  count(least: number): number | undefined {
    const value = this.#value
    if (value === undefined) return undefined
    if (typeof value === 'number' && Number.isSafeInteger(value) && value >= least) return value
    this.refuse(`must be a whole number, ${least} or more`)
  }

  duration(): number | undefined {
    const text = this.present ? this.text() : undefined
    return text === undefined ? undefined : at(`${this.place}: ${this.#key}`, () => parseDuration(text))
  }
}
