import { counted } from '../../base/wording.js'
import { type BlobTransfer, describeFailure } from '../../pds/blobs/transfer.js'
import type { Output } from './output.js'

/** Names each blob that failed, and then counts. `deed` is like "Fetched". */
export function noteTransfer(out: Output, { transferred, failed }: BlobTransfer, deed: string): void {
  for (const failure of failed) out.note(`✗ ${describeFailure(failure)}`)
  if (out.quiet && failed.length === 0) return
  out.note(`${deed} ${counted(transferred, 'blob')}${failed.length > 0 ? `; ${failed.length} failed` : ''}.`)
}
