# A Homebrew formula for the checkout that this file lies in. docs/installing.md says how to use it.
class Cktensor < Formula
  desc "Small programs that read, convert and quantize model checkpoints"
  head "file://#{Pathname(__FILE__).realpath.parent.parent}", using: :git, branch: "main"

  depends_on "jsmn" => :build
  depends_on "make" => :build
  depends_on "pkgconf" => :build
  depends_on "hdf5"

  uses_from_macos "curl", since: :sonoma
  uses_from_macos "zlib"

  def install
    system OS.mac? ? "gmake" : "make", "install", "PREFIX=#{prefix}", "HDF5=yes", "CURL=yes"
  end

  test do
    header = '{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}'
    (testpath/"in.safetensors").binwrite [header.bytesize, header, 1.0, 2.0].pack("Q<a*e2")
    system bin/"ck-extract", "in.safetensors", "-o", "out.cks"
    assert_equal [1.0, 2.0], shell_output("#{bin}/ck-dump --raw out.cks").unpack("e2")
  end
end
