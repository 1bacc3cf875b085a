# Runs after guard.pl, in the helper container: shutdown MOUNT_POINT IMAGE
# Stops an ext4 file system as a power cut would. This call takes down whichever file system it is given.
my ($folder, $image) = @ARGV;
my $EXT4_IOC_SHUTDOWN = 0x8004587d;
my $NO_LOG_FLUSH = pack('L', 2);

open(my $handle, '<', $folder) or die "cannot open $folder: $!\n";
my $refusal = refusal($handle, $image);
die "refusing to shut down $folder: $refusal\n" if $refusal;
ioctl($handle, $EXT4_IOC_SHUTDOWN, $NO_LOG_FLUSH) or die "the shutdown failed: $!\n";

die "the file system still takes writes\n" if open(my $probe, '>', "$folder/quorum-lab-probe");
print "file system shut down without a flush, writes now fail ($!)\n";
