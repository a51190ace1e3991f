import { Client, credentials, Metadata, type ServiceError } from '@grpc/grpc-js'
import { isLoopback, parseAddress } from '../../../base/address.js'
import { RepobaseError } from '../../../base/errors.js'
import { PAGE } from '../../../base/limits.js'
import { MINUTE } from '../../../base/time.js'
import { checkCount, checkKey, checkKeys, checkScan, writeOf } from '../../checks.js'
import type { ConnectOptions } from '../../options.js'
import type { Condition, Entry, KvStore, PutOptions, PutResult, ScanOptions } from '../../types.js'
import {
  type Calls,
  fromItem,
  fromWireTime,
  type Item,
  service,
  STATUSES,
  TOKEN_HEADER,
  toWireTime,
} from './wire.js'

/** Longer than a server waits for the lock of its store. */
const DEADLINE = 6 * MINUTE

export class RemoteKv implements KvStore {
  readonly #address: string
  readonly #namespace: string
  readonly #client: Client
  readonly #headers = new Metadata()

  constructor(address: string, { namespace = 'default', token = '', ca }: ConnectOptions) {
    const [, scheme, rest] = /^(?:(https?):\/\/)?(.*?)\/?$/s.exec(address)!
    const { host, port } = parseAddress(rest)
    const secure = scheme ? scheme === 'https' : ca !== undefined || !isLoopback(host)
    if (!/^[!-~]*$/.test(token.trim())) {
      throw new RepobaseError('usage', 'the token has characters that no token has')
    }
    if (token) this.#headers.set(TOKEN_HEADER, `Bearer ${token.trim()}`)
    this.#address = `${host}:${port}`
    this.#namespace = namespace
    this.#client = new Client(
      this.#address,
      secure ? credentials.createSsl(ca) : credentials.createInsecure(),
      {
        'grpc.max_receive_message_length': -1,
        'grpc.enable_http_proxy': isLoopback(host) ? 0 : 1,
        'grpc.keepalive_time_ms': MINUTE,
      },
    )
  }

  async get(key: string): Promise<Entry | undefined> {
    const answer = await this.#call('Get', { key: checkKey(key) })
    return answer.found ? fromItem({ ...answer, key }) : undefined
  }

  async multiGet(keys: readonly string[]): Promise<Entry[]> {
    return (await this.#call('MultiGet', { keys: checkKeys(keys) })).items.map(fromItem)
  }

  async put(key: string, value: Uint8Array | string, options: PutOptions = {}): Promise<PutResult> {
    const write = writeOf(key, value, options, 0)
    const { version, created_at, expires_at } = await this.#call('Put', {
      key,
      value: write.value,
      content_type: write.contentType,
      metadata: write.metadata,
      ttl: toWireTime(write.expiresAt),
      if_version: options.ifVersion,
    })
    return { version, createdAt: fromWireTime(created_at)!, expiresAt: fromWireTime(expires_at) }
  }

  async delete(key: string, { ifVersion }: Condition = {}): Promise<boolean> {
    checkCount('a version', ifVersion)
    return (await this.#call('Delete', { key: checkKey(key), if_version: ifVersion })).existed
  }

  async *scan(options: ScanOptions = {}): AsyncGenerator<Entry> {
    checkScan(options)
    if (options.reverse) throw new RepobaseError('unsupported', 'a server cannot scan in reverse')
    const { path, requestSerialize, responseDeserialize } = service.Scan
    const { prefix: key_prefix, startAfter: start_after, limit = 0 } = options
    const request = {
      namespace: this.#namespace,
      key_prefix,
      start_after,
      limit: Math.min(limit, 2 ** 32 - 1),
      include_values: true,
    }
    const stream = this.#client.makeServerStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request,
      this.#headers,
    )
    try {
      for await (const item of stream) yield fromItem(item as Item)
    } catch (error) {
      throw this.#errorOf(error as ServiceError)
    } finally {
      stream.on('error', () => undefined).cancel()
    }
  }

  async *pages(options?: ScanOptions): AsyncGenerator<Entry[]> {
    const page: Entry[] = []
    let bytes = 0
    for await (const entry of this.scan(options)) {
      page.push(entry)
      bytes += entry.value.length
      if (page.length < PAGE.entries && bytes < PAGE.bytes) continue
      bytes = 0
      yield page.splice(0)
    }
    if (page.length > 0) yield page
  }

  async close(): Promise<void> {
    this.#client.close()
  }

  #call<Name extends keyof Calls>(
    name: Name,
    request: Omit<Calls[Name][0], 'namespace'>,
  ): Promise<Calls[Name][1]> {
    const { path, requestSerialize, responseDeserialize } = service[name]
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        { ...request, namespace: this.#namespace },
        this.#headers,
        { deadline: Date.now() + DEADLINE },
        (error, answer) => (error ? reject(this.#errorOf(error)) : resolve(answer as Calls[Name][1])),
      )
    })
  }

  #errorOf(error: ServiceError): RepobaseError {
    const code = STATUSES.find(([, status]) => status === error.code)?.[0] ?? 'network'
    return new RepobaseError(code, `${this.#address}: ${error.details}`, { cause: error })
  }
}
