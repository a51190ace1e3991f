import { randomBytes } from 'node:crypto'
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import { RepobaseError, systemCode } from '../base/errors.js'
import { scopedName } from '../kv/checks.js'
import { type Clock, SECOND } from '../base/time.js'

const OPERATIONS = ['kv.get', 'kv.put', 'kv.delete', 'kv.scan'] as const
export type Operation = (typeof OPERATIONS)[number]

/** What the bearer of a token may do. */
export interface Capability {
  /** Whose keys. Without one, they are those that local commands see. */
  tenant?: string
  agent?: string
  /** Each is `kv/NAME`, or ends in `*`. */
  namespaces: string[]
  /** `kv.get`, `kv.put`, `kv.delete`, `kv.scan` or `*`. */
  operations: string[]
}

/** `REPOBASE_TOKEN_SECRET`, or else a private file in the user's settings, made on first use. */
export function loadSecret(env: NodeJS.ProcessEnv = process.env): string {
  if (env.REPOBASE_TOKEN_SECRET) return env.REPOBASE_TOKEN_SECRET
  const path = join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'), 'repobase', 'token-secret')
  if (!existsSync(path)) {
    const temporary = `${path}.${process.pid}`
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    writeFileSync(temporary, randomBytes(32).toString('hex'), { mode: 0o600, flush: true })
    try {
      // Of two processes that start together, one link wins and both read its whole secret.
      linkSync(temporary, path)
    } catch (error) {
      if (systemCode(error) !== 'EEXIST') throw error
    } finally {
      rmSync(temporary)
    }
  }
  return readFileSync(path, 'utf8').trim()
}

function keyOf(secret: string): Buffer {
  if (secret) return Buffer.from(secret)
  throw new RepobaseError('usage', 'the token secret is empty')
}

/** A signed token that lasts `ttl` milliseconds. The `kv/` of namespaces and `kv.` of operations are optional. */
export async function issueToken(
  secret: string,
  capability: Capability,
  ttl: number,
  now = Date.now(),
): Promise<string> {
  const { tenant, agent, namespaces, operations } = capability
  if (!(ttl > 0)) throw new RepobaseError('usage', 'a token needs a lifetime above zero')
  scopedName('default', tenant)
  const { SignJWT } = await import('jose')
  return new SignJWT({ tenant, agent, ns: namespaces.map(readPattern), ops: operations.map(readOperation) })
    .setProtectedHeader({ alg: 'HS256' })
    .setIssuedAt(Math.floor(now / SECOND))
    .setExpirationTime(Math.ceil((now + ttl) / SECOND))
    .sign(keyOf(secret))
}

function readPattern(pattern: string): string {
  const [, name] = /^(?:kv\/)?([^/*]+\*?|\*)$/.exec(pattern) ?? []
  if (name) return `kv/${name}`
  throw new RepobaseError('usage', `"${pattern}" is not a namespace pattern, like kv/scratchpad or kv/team-*`)
}

function readOperation(operation: string): string {
  const name = `kv.${operation.toLowerCase().replace(/^kv\./, '')}`
  if (name === 'kv.*') return '*'
  if (OPERATIONS.some((known) => known === name)) return name
  throw new RepobaseError(
    'usage',
    `"${operation}" is not an operation; they are get, put, delete, scan and *`,
  )
}

export function allows(
  { namespaces, operations }: Capability,
  operation: Operation,
  namespace: string,
): boolean {
  const name = `kv/${namespace}`
  return (
    (operations.includes(operation) || operations.includes('*')) &&
    namespaces.some((pattern) =>
      pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern,
    )
  )
}

export class BadToken extends Error {}

const REMEMBERED = 10_000

/** Checks tokens. It remembers good ones, as a signature check would cost more than the Get it guards. */
export class TokenChecker {
  readonly #key: Buffer
  readonly #clock: Clock
  readonly #known = new Map<string, Capability & { expiresAt: number }>()

  constructor(secret: string, clock: Clock) {
    this.#key = keyOf(secret)
    this.#clock = clock
  }

  /** `header` is `Bearer TOKEN`. Throws `BadToken`. */
  async check(header: string): Promise<Capability> {
    const known = this.#known.get(header)
    if (known && known.expiresAt > this.#clock()) return known
    const [, token] = /^bearer +(\S+)$/i.exec(header) ?? []
    if (!token) throw new BadToken('no token was sent')

    const { jwtVerify } = await import('jose')
    const { payload } = await jwtVerify<{ tenant?: string; agent?: string; ns: string[]; ops: string[] }>(
      token,
      this.#key,
      {
        algorithms: ['HS256'],
        requiredClaims: ['exp', 'ns', 'ops'],
        currentDate: new Date(this.#clock()),
      },
    ).catch((error: unknown) => {
      throw new BadToken(
        systemCode(error) === 'ERR_JWT_EXPIRED' ? 'the token has expired' : 'the token is not valid',
      )
    })
    const { tenant, agent, ns: namespaces, ops: operations, exp } = payload
    const capability = { tenant, agent, namespaces, operations, expiresAt: exp! * SECOND }
    if (this.#known.size >= REMEMBERED) this.#known.clear()
    this.#known.set(header, capability)
    return capability
  }
}
