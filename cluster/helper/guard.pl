# Decides whether an open directory may be shut down. This file holds no call that could do it.
use strict;
use warnings;

my $LOOP_MAJOR = 7;

# Returns why the file system on this device is not the lab's own, or nothing if it is.
sub refusal_of_device {
  my ($device, $image, $sysfs) = @_;
  return "$image is not one of the lab's disk images" unless $image =~ m{\A/disks/quorum-lab-[0-9a-f]{8}-n[1-7]\.img\z};
  my $major = (($device >> 8) & 0xfff) | ((($device >> 16) >> 16) & ~0xfff);
  my $minor = ($device & 0xff) | (($device >> 12) & 0xffffff00);
  return "device $major:$minor is not a loop device" unless $major == $LOOP_MAJOR;
  open(my $file, '<', "$sysfs/dev/block/$major:$minor/loop/backing_file") or return "loop device $minor has no backing file";
  chomp(my $backing = <$file> // '');
  return "loop device $minor is backed by $backing, not by $image" unless $backing eq $image;
  return;
}

# Asks about the descriptor and not about a path, which could lead elsewhere by the time of the call.
sub refusal {
  my ($handle, $image) = @_;
  my ($device) = stat($handle) or return "cannot stat the descriptor: $!";
  return refusal_of_device($device, $image, '/sys');
}

1;
