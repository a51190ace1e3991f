import type { FoundPublicKey, PrivateKey } from '@atcute/crypto'
import { isUtf8 } from 'node:buffer'
import { messageOf, RepobaseError } from '../base/errors.js'
import { checkSize, LIMITS } from '../base/limits.js'
import type { Commit, Signer } from './commit.js'
import { isObject } from './value/encode.js'

export type Curve = 'k256' | 'p256'

export interface SigningKey extends Signer {
  /** The public half, as a `did:key`. */
  didKey: string
}

// Loaded on first use: most commands never touch a key.
const crypto = (): Promise<typeof import('@atcute/crypto')> => import('@atcute/crypto')

/** A new private key in multibase, the form that names its own curve. */
export async function generateKey(curve: Curve = 'k256'): Promise<string> {
  const { P256PrivateKeyExportable, Secp256k1PrivateKeyExportable } = await crypto()
  const kind = curve === 'p256' ? P256PrivateKeyExportable : Secp256k1PrivateKeyExportable
  return (await kind.createKeypair()).exportPrivateKey('multikey')
}

/**
 * Reads a private key in multibase or hex, also among other text, or as 32 raw bytes. Hex and raw
 * keys do not name their curve; a PDS's are `k256`. No message repeats any of the input.
 */
export async function readSigningKey(
  content: Uint8Array | string,
  curve: Curve = 'k256',
): Promise<SigningKey> {
  const { P256PrivateKey, parsePrivateMultikey, Secp256k1PrivateKey } = await crypto()
  const bytes = Buffer.from(content)
  checkSize('the signing key', bytes.length, LIMITS.smallFileBytes)
  const found = [...new Set(bytes.toString().match(/\b(z(3vL|42t|42u)\w{40,50}|(0x)?[\da-f]{64})\b/gi))]
  try {
    if (found.length !== 1 && !isRawKey(bytes)) throw new RangeError()
    const { type, privateKeyBytes } = found.at(0)?.startsWith('z')
      ? parsePrivateMultikey(found[0])
      : { type: curve, privateKeyBytes: found.length > 0 ? Buffer.from(found[0].slice(-64), 'hex') : bytes }
    const kind = type === 'p256' ? P256PrivateKey : Secp256k1PrivateKey
    const key: PrivateKey = await kind.importRaw(Uint8Array.from(privateKeyBytes))
    return { didKey: await key.exportPublicKey('did'), sign: (data) => key.sign(data) }
  } catch {
    throw new RepobaseError(
      'invalid_input',
      `the signing key must be exactly one private key, as 64 hex digits or in multibase (z...)`,
      { reason: 'invalid_key' },
    )
  }
}

/** Random bytes are all but never text, and half of a hex key is. */
function isRawKey(bytes: Buffer): boolean {
  const isText = isUtf8(bytes) && /^[\P{Cc}\s]*$/u.test(bytes.toString())
  return bytes.length === 32 && !isText
}

/** A `did:key`, or an account's DID document. */
export type PublicKeySource = string | object

export async function readPublicKey(source: PublicKeySource): Promise<FoundPublicKey> {
  const { getPublicKeyFromDidController, parsePublicMultikey } = await crypto()
  try {
    if (typeof source === 'string') return parsePublicMultikey(source.trim().replace(/^did:key:/, ''))
    const methods: unknown = 'verificationMethod' in source ? source.verificationMethod : undefined
    const method = [methods]
      .flat()
      .filter(isObject)
      .find(({ id }) => String(id).endsWith('#atproto'))
    if (!method) throw new Error('it has no #atproto verification method')
    const key = getPublicKeyFromDidController({
      type: String(method.type),
      publicKeyMultibase: String(method.publicKeyMultibase),
    })
    // Documents from 2023 hold the whole point; the library verifies only with x and the parity of y.
    const point = key.publicKeyBytes
    if (point.length === 65) key.publicKeyBytes = Uint8Array.of(2 + (point[64] & 1), ...point.subarray(1, 33))
    return key
  } catch (error) {
    throw new RepobaseError(
      'invalid_input',
      typeof source === 'string'
        ? 'the key is not a public secp256k1 or P-256 key, like did:key:zQ3s...'
        : `the DID document has no usable key: ${messageOf(error)}`,
    )
  }
}

/** Why the commit's signature does not hold, if it does not. */
export async function signatureProblem(
  commit: Pick<Commit, 'signature' | 'unsigned'>,
  key: FoundPublicKey,
): Promise<string | undefined> {
  const { verifySig } = await crypto()
  if (commit.signature?.length !== 64) return 'the signature is not 64 bytes in compact form'
  const verify = (allowMalleableSig: boolean): Promise<boolean> =>
    verifySig(key, Uint8Array.from(commit.signature!), Uint8Array.from(commit.unsigned()), {
      allowMalleableSig,
    }).catch(() => false)
  if (await verify(false)) return undefined
  return (await verify(true))
    ? 'the signature is by this key but is high-S, which atproto forbids'
    : 'the signature is not by this key'
}
