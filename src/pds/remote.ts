import { getBlock } from '../atproto/car/blocks.js'
import { readCar } from '../atproto/car/reader.js'
import { readPublicKey, signatureProblem } from '../atproto/signing-keys.js'
import { RepobaseError } from '../base/errors.js'
import { openCarStream } from '../formats/car/open.js'
import type { CarSource } from '../formats/car/source.js'
import { splitKey } from '../repo/keys.js'
import { type Incoming, type Network, parseBody, Refusal, xrpcUrl } from './http.js'
import type { Account } from './identity.js'
import { type Password, Session } from './session.js'

export interface CommitRef {
  cid: string
  rev: string
}

export function commitRefIn(value: unknown): CommitRef | undefined {
  const { cid, rev } = (value ?? {}) as Partial<CommitRef>
  return typeof cid === 'string' && typeof rev === 'string' ? { cid, rev } : undefined
}

/** A PDS serves such a repo to its owner alone. */
const OWNER_ONLY = ['RepoDeactivated', 'RepoTakendown', 'RepoSuspended']

/** One account's repo on one server. It logs in when it must, so close it. */
export class Remote {
  readonly network: Network
  readonly account: Account
  readonly server: string
  readonly #password: Password | undefined
  #session: Promise<Session> | undefined

  constructor(network: Network, account: Account, server: string, password?: Password) {
    this.network = network
    this.account = account
    this.server = server
    this.#password = password
  }

  async logIn(): Promise<Session> {
    if (this.#password === undefined) throw new RepobaseError('denied', 'this needs a password')
    return (this.#session ??= Session.open(this.network, this.server, this.account, this.#password))
  }

  async close(): Promise<void> {
    const session = await this.#session?.catch(() => undefined)
    await session?.close()
  }

  /** Runs a read that is public, or for an inactive account its owner's. */
  async read<T>(call: (headers: Record<string, string>) => Promise<T>): Promise<T> {
    try {
      return await call({})
    } catch (error) {
      if (!(error instanceof Refusal && OWNER_ONLY.includes(error.xrpcName))) throw error
      if (this.#password !== undefined) return (await this.logIn()).authorized(call)
      throw new RepobaseError('denied', error.message, { reason: 'inactive_account' })
    }
  }

  /** Undefined if the server does not say; not all have this call. */
  async latestCommit(): Promise<CommitRef | undefined> {
    const url = xrpcUrl(this.server, 'sync.getLatestCommit', { did: this.account.did })
    const answer = await this.network.request(url, { redirect: 'manual' }).catch(() => undefined)
    return answer && commitRefIn(parseBody(answer.body))
  }

  /** What is new since a rev, or everything. It may lack blocks. Close the result. */
  async download({ since, salvage }: { since?: string; salvage?: boolean }): Promise<CarSource> {
    const { did, document } = this.account
    const { host } = new URL(this.server)
    const url = xrpcUrl(this.server, 'sync.getRepo', since ? { did, since } : { did })
    const open = ({ chunks }: Incoming): Promise<CarSource> =>
      openCarStream(`the repo on ${host}`, chunks, { salvage })
    const source = await this.read((headers) => this.network.stream(url, { headers }, open))
    const problem =
      source.commit.did === did
        ? await signatureProblem(source.commit, await readPublicKey(document))
        : `it is the repo of ${source.commit.did}`
    if (!problem) return source
    source.close()
    throw new Forgery(`what ${host} sent is not proven to be from ${did}: ${problem}`)
  }

  /** The record that the server has at a key, if it has that CID. */
  async record(key: string, cid: string): Promise<Buffer | undefined> {
    const url = xrpcUrl(this.server, 'sync.getRecord', { did: this.account.did, ...splitKey(key) })
    const { body } = await this.read((headers) => this.network.request(url, { headers }))
    return getBlock(readCar(body).blocks, cid)
  }
}

/** Asking again would not help. */
export class Forgery extends RepobaseError {
  constructor(message: string) {
    super('damaged', message)
  }
}
